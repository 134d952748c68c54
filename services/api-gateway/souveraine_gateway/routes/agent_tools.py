import json
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.errors import Invalid
from souveraine.store.agent import agents, tools
from souveraine.store.agent.agents import Agent
from souveraine.v1.errands_pb2 import RunTool, ToolRun
from souveraine_gateway.agent_state import agent_state
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.common import Body, Json, OrderedPaging
from souveraine_gateway.wire.secrets import secrets_json
from souveraine_gateway.wire.tools import tool_json, tool_run_json

router = new_router("tools")


class ToolChanges(Body):
    """Tools are named by id or by name."""

    attach: tuple[str, ...] = ()
    detach: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    """Replaces the whole set, before `attach` and `detach` apply."""


class Approval(Body):
    requires_approval: bool


class ToolArguments(Body):
    args: Json = Field(default_factory=dict)


@router.get("/agents/{agent_id}/tools")
async def list_agent_tools(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    return paging.of(
        [tool_json(tool) for tool in await visit.gateway.store.read(tools.attached_tools, agent.id)]
    )


@router.patch("/agents/{agent_id}/tools")
async def change_agent_tools(visit: Visiting, agent: OwnedAgent, body: ToolChanges) -> Json:
    return await _change(visit, agent, body)


@router.patch("/agents/{agent_id}/tools/attach/{tool_id}")
async def attach_tool(visit: Visiting, agent: OwnedAgent, tool_id: str) -> Json:
    return await _change(visit, agent, ToolChanges(attach=(tool_id,)))


@router.patch("/agents/{agent_id}/tools/detach/{tool_id}")
async def detach_tool(visit: Visiting, agent: OwnedAgent, tool_id: str) -> Json:
    return await _change(visit, agent, ToolChanges(detach=(tool_id,)))


@router.patch("/agents/{agent_id}/tools/approval/{tool_name}")
async def set_tool_approval(
    visit: Visiting,
    agent: OwnedAgent,
    tool_name: str,
    body: Approval | None = None,
    requires_approval: bool | None = None,
) -> Json:
    required = body.requires_approval if body else requires_approval
    if required is None:
        raise Invalid("give requires_approval, in the body or the query")

    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, agent.id)
        tool = tools.find_tool(tools.attached_tools(connection, agent.id), tool_name)
        tools.set_requires_approval(connection, agent.id, tool.id, required)

    await visit.gateway.store.write(transaction)
    return await agent_state(visit.gateway, agent)


@router.post("/agents/{agent_id}/tools/{tool_name}/run")
async def run_tool(
    visit: Visiting, agent: OwnedAgent, tool_name: str, body: ToolArguments | None = None
) -> Json:
    arguments = json.dumps(body.args if body else {}, ensure_ascii=False)
    request = RunTool(agent_id=agent.id, name=tool_name, arguments=arguments)
    return tool_run_json(await worker_rpc.send(visit.gateway.bus, visit.gateway.settings, request, ToolRun))


@router.get("/agents/{agent_id}/secrets")
async def list_secrets(agent: OwnedAgent) -> list[Json]:
    return secrets_json(agent)


async def _change(visit: Visit, agent: Agent, changes: ToolChanges) -> Json:
    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, agent.id)
        usable = tools.usable_tools(connection, agent.user_id)

        def ids(names: Sequence[str]) -> list[str]:
            return [tools.find_tool(usable, name).id for name in names]

        wanted = ids([*(changes.tools or ()), *changes.attach])
        others = [] if changes.tools is None else [tool.id for tool in usable if tool.id not in wanted]
        tools.attach_tools(connection, agent.id, wanted)
        tools.detach_tools(connection, agent.id, others + ids(changes.detach))

    await visit.gateway.store.write(transaction)
    return await agent_state(visit.gateway, agent)

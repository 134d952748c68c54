"""The tools that one agent holds: attaching them, guarding them with approval and running one."""

import json
from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.domain.tool_rules.rules import RequiresApproval
from souveraine.errors import TooLarge
from souveraine.store.agent import agents, mcp_sessions, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import RunTool, ToolRun
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.secrets import MASK, MAX_SECRETS, with_secrets
from souveraine_gateway.schemas.tools import ToolChanges
from souveraine_gateway.usecases.context import RequestContext


async def attached_tools(context: RequestContext, agent: Agent) -> list[ToolRecord]:
    return await context.gateway.store.read(tools.attached_tools, agent.id)


async def change_tools(context: RequestContext, agent: Agent, changes: ToolChanges) -> None:
    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, agent.id)
        usable = tools.usable_tools(connection, agent.user_id)

        def ids(names: Sequence[str]) -> list[str]:
            return [tools.find_tool(usable, name).id for name in names]

        wanted = ids([*(changes.tools or ()), *changes.attach])
        others = [] if changes.tools is None else [tool.id for tool in usable if tool.id not in wanted]
        tools.attach_tools(connection, agent.id, wanted)
        tools.detach_tools(connection, agent.id, others + ids(changes.detach))

    await context.gateway.store.write(transaction)


async def set_approval(context: RequestContext, agent: Agent, tool_name: str, *, required: bool) -> None:
    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, agent.id)
        tool = tools.find_tool(tools.attached_tools(connection, agent.id), tool_name)
        tools.set_requires_approval(connection, agent.id, tool.id, required)
        if not required:
            current = agents.get_agent(connection, agent.id)
            lifted = RequiresApproval(type="requires_approval", tool_name=tool.name)
            current.config.tool_rules = [rule for rule in current.config.tool_rules if rule != lifted]
            agents.update_agent(connection, current)

    await context.gateway.store.write(transaction)


async def change_secret(context: RequestContext, agent: Agent, name: str, value: str | None) -> Agent:
    """A `value` of None deletes it."""

    def transaction(connection: Connection) -> Agent:
        agents.lock_agent(connection, agent.id)
        current = agents.get_agent(connection, agent.id)
        others = {other: MASK for other in current.config.sealed_secrets if other != name}
        if value is not None and len(others) >= MAX_SECRETS:
            raise TooLarge(f"an agent has at most {MAX_SECRETS} secrets")
        changed = with_secrets(context.settings, current, others if value is None else others | {name: value})
        agents.update_agent(connection, changed)
        return changed

    return await context.gateway.store.write(transaction)


async def run_tool(context: RequestContext, agent: Agent, name: str, arguments: Json) -> ToolRun:
    """Has a turn worker run the tool, outside any conversation."""
    request = RunTool(agent_id=agent.id, name=name, arguments=json.dumps(arguments, ensure_ascii=False))
    holders = await context.gateway.store.read(partial(mcp_sessions.workers_of, agent_id=agent.id))
    return await worker_rpc.send(context.gateway.bus, context.settings, request, ToolRun, prefer=holders)

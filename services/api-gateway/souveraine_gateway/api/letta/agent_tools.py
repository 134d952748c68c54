"""Routes for the tools and secrets that one agent holds."""

from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.secrets import SecretName, SecretValue, secrets_json
from souveraine_gateway.schemas.tools import Approval, ToolArguments, ToolChanges, tool_json, tool_run_json
from souveraine_gateway.usecases import agent_tools
from souveraine_gateway.usecases.agent_state import agent_state
from souveraine_gateway.usecases.context import RequestContext

router = new_router("tools")


@router.get("/agents/{agent_id}/tools")
async def list_agent_tools(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    return paging.of([tool_json(tool) for tool in await agent_tools.attached_tools(context, agent)])


@router.patch("/agents/{agent_id}/tools")
async def change_agent_tools(context: Context, agent: OwnedAgent, body: ToolChanges) -> Json:
    return await _change(context, agent, body)


@router.patch("/agents/{agent_id}/tools/attach/{tool_id}")
async def attach_tool(context: Context, agent: OwnedAgent, tool_id: str) -> Json:
    return await _change(context, agent, ToolChanges(attach=(tool_id,)))


@router.patch("/agents/{agent_id}/tools/detach/{tool_id}")
async def detach_tool(context: Context, agent: OwnedAgent, tool_id: str) -> Json:
    return await _change(context, agent, ToolChanges(detach=(tool_id,)))


@router.patch("/agents/{agent_id}/tools/approval/{tool_name}")
async def set_tool_approval(
    context: Context,
    agent: OwnedAgent,
    tool_name: str,
    body: Approval | None = None,
    requires_approval: bool | None = None,
) -> Json:
    required = body.requires_approval if body else requires_approval
    if required is None:
        raise Invalid("give requires_approval, in the body or the query")

    await agent_tools.set_approval(context, agent, tool_name, required=required)
    return await agent_state(context, agent)


@router.post("/agents/{agent_id}/tools/{tool_name}/run")
async def run_tool(
    context: Context, agent: OwnedAgent, tool_name: str, body: ToolArguments | None = None
) -> Json:
    return tool_run_json(await agent_tools.run_tool(context, agent, tool_name, body.args if body else {}))


@router.get("/agents/{agent_id}/secrets")
async def list_secrets(agent: OwnedAgent) -> list[Json]:
    return secrets_json(agent)


@router.put("/agents/{agent_id}/secrets/{secret_name}")
async def set_secret(
    context: Context, agent: OwnedAgent, secret_name: SecretName, body: SecretValue
) -> list[Json]:
    """Sets one secret, and leaves the others as they are."""
    return secrets_json(await agent_tools.change_secret(context, agent, secret_name, body.value))


@router.delete("/agents/{agent_id}/secrets/{secret_name}")
async def delete_secret(context: Context, agent: OwnedAgent, secret_name: SecretName) -> list[Json]:
    return secrets_json(await agent_tools.change_secret(context, agent, secret_name, None))


async def _change(context: RequestContext, agent: Agent, changes: ToolChanges) -> Json:
    await agent_tools.change_tools(context, agent, changes)
    return await agent_state(context, agent)

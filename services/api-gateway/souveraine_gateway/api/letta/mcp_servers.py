"""Routes for a user's MCP servers and their tools."""

from souveraine.store.agent.mcp_config import McpServer
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.mcp_servers import NewServer, ServerUpdate, server_json
from souveraine_gateway.schemas.tools import ToolArguments, tool_json, tool_run_json
from souveraine_gateway.usecases import mcp_servers, mcp_sign_in
from souveraine_gateway.usecases.context import RequestContext

router = new_router("mcp-servers")


@router.get("/mcp-servers")
async def list_mcp_servers(context: Context, paging: ListPaging) -> list[Json]:
    """A server that holds OAuth tokens has `signed_in`."""
    servers, signed_in = await mcp_servers.list_servers(context), await mcp_sign_in.signed_in(context)
    marks = {server_id: {"signed_in": True} for server_id in signed_in}
    return paging.of([_json(context, server) | marks.get(server.id, {}) for server in servers])


@router.get("/agents/{agent_id}/mcp-servers")
async def list_agent_mcp_servers(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    """Those of which the agent holds a tool."""

    return paging.of([_json(context, server) for server in await mcp_servers.servers_in_use(context, agent)])


@router.post("/mcp-servers")
async def create_mcp_server(context: Context, body: NewServer) -> Json:
    """Kept even if its tools cannot be listed now, in which case `error` says why."""
    return _json(context, await mcp_servers.create_server(context, body))


@router.get("/mcp-servers/{mcp_server_id}")
async def retrieve_mcp_server(context: Context, mcp_server_id: str) -> Json:
    return _json(context, await mcp_servers.get_server(context, mcp_server_id))


@router.patch("/mcp-servers/{mcp_server_id}")
async def update_mcp_server(context: Context, mcp_server_id: str, body: ServerUpdate) -> Json:
    return _json(context, await mcp_servers.update_server(context, mcp_server_id, body))


@router.delete("/mcp-servers/{mcp_server_id}", status_code=204)
async def delete_mcp_server(context: Context, mcp_server_id: str) -> None:
    await mcp_servers.delete_server(context, mcp_server_id)


@router.patch("/mcp-servers/{mcp_server_id}/refresh")
async def refresh_mcp_server(context: Context, mcp_server_id: str, agent_id: str | None = None) -> Json:
    """With an `agent_id`, the server is asked in that agent's session."""
    agent = await context.agent(agent_id) if agent_id else None
    changes = await mcp_servers.refresh_tools(
        context, await mcp_servers.get_server(context, mcp_server_id), agent
    )
    shown: Json = {
        "added": list(changes.added),
        "updated": list(changes.updated),
        "deleted": list(changes.deleted),
    }
    skipped = (await mcp_servers.get_server(context, mcp_server_id)).skipped_tools
    return shown | {"skipped_tools": skipped} if skipped else shown


@router.get("/mcp-servers/{mcp_server_id}/tools")
async def list_mcp_tools(context: Context, mcp_server_id: str, paging: ListPaging) -> list[Json]:
    return paging.of([tool_json(tool) for tool in await mcp_servers.list_tools(context, mcp_server_id)])


@router.get("/mcp-servers/{mcp_server_id}/tools/{tool_id}")
async def retrieve_mcp_tool(context: Context, mcp_server_id: str, tool_id: str) -> Json:
    return tool_json(await mcp_servers.get_tool(context, mcp_server_id, tool_id))


@router.post("/mcp-servers/{mcp_server_id}/tools/{tool_id}/run")
async def run_mcp_tool(
    context: Context, mcp_server_id: str, tool_id: str, body: ToolArguments | None = None
) -> Json:
    ran = await mcp_servers.run_tool(context, mcp_server_id, tool_id, body.args if body else {})
    return tool_run_json(ran)


def _json(context: RequestContext, server: McpServer) -> Json:
    return server_json(server, server.config(context.settings))

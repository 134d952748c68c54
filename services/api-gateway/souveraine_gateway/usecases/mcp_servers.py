"""Users' MCP servers. A turn worker makes every connection to them."""

import contextlib
import json
import time
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.domain.ids import new_id
from souveraine.errors import SouveraineError, Unavailable
from souveraine.runtime.addresses import check_url
from souveraine.store.agent import mcp_oauth, mcp_servers, mcp_sessions, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig, McpServer, seal_config
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import ToolRun
from souveraine.v1.mcp_pb2 import McpToolChanges, RefreshMcpTools, RunMcpTool
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.mcp_servers import NewServer, ServerUpdate
from souveraine_gateway.usecases.context import RequestContext


async def list_servers(context: RequestContext) -> list[McpServer]:
    return await context.gateway.store.read(mcp_servers.list_servers, context.caller.user_id)


async def servers_in_use(context: RequestContext, agent: Agent) -> list[McpServer]:
    """The servers of which the agent holds a tool."""

    def in_use(connection: Connection) -> list[McpServer]:
        used = set(map(mcp_servers.server_id_of, tools.attached_tools(connection, agent.id)))
        return [server for server in mcp_servers.list_servers(connection, agent.user_id) if server.id in used]

    return await context.gateway.store.read(in_use)


async def create_server(context: RequestContext, body: NewServer) -> McpServer:
    """The server is kept even if its tools cannot be listed now."""
    sealed = await _sealed(context, body.config.applied_to(None, operator=context.caller.operator))
    server = McpServer(new_id("mcp_server"), context.caller.user_id, body.server_name, sealed, time.time())
    await context.gateway.store.write(mcp_servers.save_server, server)
    return await _refreshed(context, server)


async def update_server(context: RequestContext, server_id: str, body: ServerUpdate) -> McpServer:
    """Tools are listed again only if the configuration changed."""
    old = await get_server(context, server_id)
    server = replace(old, name=body.server_name or old.name)
    before = old.config(context.settings)
    config = body.config.applied_to(before, operator=context.caller.operator) if body.config else before
    if config != before:
        server = replace(server, sealed_config=await _sealed(context, config))

    def save(connection: Connection) -> None:
        mcp_servers.save_server(connection, server, old)
        if _oauth_identity(config) != _oauth_identity(before):
            mcp_oauth.drop_all(connection, server.id)

    await context.gateway.store.write(save)
    return server if config == before else await _refreshed(context, server)


async def delete_server(context: RequestContext, server_id: str) -> None:
    await context.gateway.store.write(mcp_servers.delete_server, server_id, context.caller.user_id)


async def get_server(context: RequestContext, server_id: str) -> McpServer:
    return await context.gateway.store.read(mcp_servers.get_server, server_id, context.caller.user_id)


async def list_tools(context: RequestContext, server_id: str) -> list[ToolRecord]:
    return await context.gateway.store.read(mcp_servers.server_tools, server_id, context.caller.user_id)


async def refresh_tools(
    context: RequestContext, server: McpServer, agent: Agent | None = None
) -> McpToolChanges:
    request = RefreshMcpTools(user_id=server.user_id, server_id=server.id, agent_id=agent.id if agent else "")
    holders = await _holders(context, server.id, agent.id) if agent else []
    return await worker_rpc.send(
        context.gateway.bus, context.settings, request, McpToolChanges, prefer=holders
    )


async def get_tool(context: RequestContext, server_id: str, tool_id: str) -> ToolRecord:
    return tools.find_tool(await list_tools(context, server_id), tool_id)


async def run_tool(context: RequestContext, server_id: str, tool_id: str, arguments: Json) -> ToolRun:
    request = RunMcpTool(
        user_id=context.caller.user_id,
        server_id=server_id,
        tool_id=(await get_tool(context, server_id, tool_id)).id,
        arguments=json.dumps(arguments, ensure_ascii=False),
    )
    holders = await _holders(context, server_id, None)
    return await worker_rpc.send(context.gateway.bus, context.settings, request, ToolRun, prefer=holders)


async def _holders(context: RequestContext, server_id: str, agent_id: str | None) -> list[str]:
    return await context.gateway.store.read(
        partial(mcp_sessions.workers_of, server_id=server_id, agent_id=agent_id)
    )


async def _sealed(context: RequestContext, config: McpConfig) -> str:
    settings = context.settings
    if isinstance(config, HttpConfig) and not config.by_operator:
        # A name that is not found now may be later, and every connection is checked again.
        with contextlib.suppress(Unavailable):
            await check_url(config.server_url, settings.network.allowed_hosts)
    return seal_config(settings, config)


def _oauth_identity(config: McpConfig) -> object:
    return config.oauth_identity() if isinstance(config, HttpConfig) else None


async def _refreshed(context: RequestContext, server: McpServer) -> McpServer:
    try:
        await refresh_tools(context, server)
    except SouveraineError as error:
        return replace(server, error=str(error))
    return await get_server(context, server.id)

"""Users' MCP servers. A turn worker does all the talking to them."""

import contextlib
import json
import time
from dataclasses import replace
from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.domain.ids import new_id
from souveraine.errors import SouveraineError, Unavailable
from souveraine.runtime.addresses import check_url
from souveraine.store.agent import mcp_servers, tools
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig, McpServer, seal_config
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import ToolRun
from souveraine.v1.mcp_pb2 import McpToolChanges, RefreshMcpTools, RunMcpTool
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.routes.agent_tools import ToolArguments
from souveraine_gateway.wire.common import Json, OrderedPaging
from souveraine_gateway.wire.mcp_servers import NewServer, ServerUpdate, server_json
from souveraine_gateway.wire.tools import tool_json, tool_run_json

router = new_router("mcp-servers")
Paged = Annotated[OrderedPaging, Query()]


@router.get("/mcp-servers")
async def list_mcp_servers(visit: Visiting, paging: Paged) -> list[Json]:
    servers = await visit.gateway.store.read(mcp_servers.list_servers, visit.caller.user_id)
    return paging.of([_json(visit, server) for server in servers])


@router.get("/agents/{agent_id}/mcp-servers")
async def list_agent_mcp_servers(visit: Visiting, agent: OwnedAgent, paging: Paged) -> list[Json]:
    """Those of which the agent holds a tool."""

    def in_use(connection: Connection) -> list[McpServer]:
        used = set(map(mcp_servers.server_id_of, tools.attached_tools(connection, agent.id)))
        return [server for server in mcp_servers.list_servers(connection, agent.user_id) if server.id in used]

    return paging.of([_json(visit, server) for server in await visit.gateway.store.read(in_use)])


@router.post("/mcp-servers")
async def create_mcp_server(visit: Visiting, body: NewServer) -> Json:
    """Kept even if its tools cannot be listed now, in which case `error` says why."""
    sealed = await _sealed(visit, body.config.applied_to(None, operator=visit.caller.operator))
    server = McpServer(new_id("mcp_server"), visit.caller.user_id, body.server_name, sealed, time.time())
    await visit.gateway.store.write(mcp_servers.save_server, server)
    return await _with_tools_listed(visit, server)


@router.get("/mcp-servers/{mcp_server_id}")
async def retrieve_mcp_server(visit: Visiting, mcp_server_id: str) -> Json:
    return _json(visit, await _owned(visit, mcp_server_id))


@router.patch("/mcp-servers/{mcp_server_id}")
async def update_mcp_server(visit: Visiting, mcp_server_id: str, body: ServerUpdate) -> Json:
    old = await _owned(visit, mcp_server_id)
    server = replace(old, name=body.server_name or old.name)
    before = old.config(visit.gateway.settings)
    config = body.config.applied_to(before, operator=visit.caller.operator) if body.config else before
    if config != before:
        server = replace(server, sealed_config=await _sealed(visit, config))
    await visit.gateway.store.write(mcp_servers.save_server, server, old)
    return _json(visit, server) if config == before else await _with_tools_listed(visit, server)


@router.delete("/mcp-servers/{mcp_server_id}", status_code=204)
async def delete_mcp_server(visit: Visiting, mcp_server_id: str) -> None:
    await visit.gateway.store.write(mcp_servers.delete_server, mcp_server_id, visit.caller.user_id)


@router.patch("/mcp-servers/{mcp_server_id}/refresh")
async def refresh_mcp_server(visit: Visiting, mcp_server_id: str, agent_id: str | None = None) -> Json:
    if agent_id:
        await visit.agent(agent_id)
    changes = await _refresh(visit, await _owned(visit, mcp_server_id))
    return {"added": list(changes.added), "updated": list(changes.updated), "deleted": list(changes.deleted)}


@router.get("/mcp-servers/{mcp_server_id}/tools")
async def list_mcp_tools(visit: Visiting, mcp_server_id: str, paging: Paged) -> list[Json]:
    return paging.of([tool_json(tool) for tool in await _tools(visit, mcp_server_id)])


@router.get("/mcp-servers/{mcp_server_id}/tools/{tool_id}")
async def retrieve_mcp_tool(visit: Visiting, mcp_server_id: str, tool_id: str) -> Json:
    return tool_json(tools.find_tool(await _tools(visit, mcp_server_id), tool_id))


@router.post("/mcp-servers/{mcp_server_id}/tools/{tool_id}/run")
async def run_mcp_tool(
    visit: Visiting, mcp_server_id: str, tool_id: str, body: ToolArguments | None = None
) -> Json:
    request = RunMcpTool(
        user_id=visit.caller.user_id,
        server_id=mcp_server_id,
        tool_id=tools.find_tool(await _tools(visit, mcp_server_id), tool_id).id,
        arguments=json.dumps(body.args if body else {}, ensure_ascii=False),
    )
    return tool_run_json(await worker_rpc.send(visit.gateway.bus, visit.gateway.settings, request, ToolRun))


async def _owned(visit: Visit, server_id: str) -> McpServer:
    return await visit.gateway.store.read(mcp_servers.get_server, server_id, visit.caller.user_id)


async def _tools(visit: Visit, server_id: str) -> list[ToolRecord]:
    return await visit.gateway.store.read(mcp_servers.server_tools, server_id, visit.caller.user_id)


async def _sealed(visit: Visit, config: McpConfig) -> str:
    settings = visit.gateway.settings
    if isinstance(config, HttpConfig) and not config.by_operator:
        # A name that is not found now may be later, and every connection is checked again.
        with contextlib.suppress(Unavailable):
            await check_url(config.server_url, settings.network.allowed_hosts)
    return seal_config(settings, config)


async def _refresh(visit: Visit, server: McpServer) -> McpToolChanges:
    request = RefreshMcpTools(user_id=server.user_id, server_id=server.id)
    return await worker_rpc.send(visit.gateway.bus, visit.gateway.settings, request, McpToolChanges)


async def _with_tools_listed(visit: Visit, server: McpServer) -> Json:
    try:
        await _refresh(visit, server)
    except SouveraineError as error:
        return _json(visit, server) | {"error": str(error)}
    return _json(visit, server)


def _json(visit: Visit, server: McpServer) -> Json:
    return server_json(server, server.config(visit.gateway.settings))

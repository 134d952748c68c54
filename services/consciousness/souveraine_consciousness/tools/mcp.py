"""The tools of MCP servers: calling them in a turn, and listing or calling them for the gateway."""

import asyncio
import contextlib
import importlib
import json
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from pydantic import RootModel

from souveraine.core.backend import Backend
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, SouveraineError, Unavailable
from souveraine.runtime.addresses import Destination, check_url, host_and_port
from souveraine.settings import Settings
from souveraine.store.agent import mcp_servers, tools
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig, McpServer
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import ToolRun
from souveraine.v1.mcp_pb2 import McpToolChanges, RefreshMcpTools, RunMcpTool
from souveraine_consciousness.common.sandbox import Sandbox
from souveraine_consciousness.common.web.url_mentions import strings_in
from souveraine_consciousness.common.workspace.sandbox import workspace_sandbox
from souveraine_consciousness.tools.definition import Tool, ToolContext

if TYPE_CHECKING:
    from souveraine_consciousness.common.mcp_client.session import Session

_Arguments = RootModel[dict[str, Any]]


def mcp_tool(record: ToolRecord) -> Tool[_Arguments]:
    async def run(context: ToolContext, arguments: _Arguments) -> str:
        backend, server_id = context.backend, str(mcp_servers.server_id_of(record))
        server = await backend.store.read_small(mcp_servers.get_server, server_id, context.agent.user_id)
        config = server.config(backend.settings)
        async with _place_for_agent(context, config) as place:
            session = await _session(backend.settings, server, config, place)
            return await session.call(record.definition["remote_name"], arguments.root)

    scopes = [f"net:{host}"] if (host := record.definition.get("host")) else []
    return Tool(
        record.name,
        record.description,
        _Arguments,
        run,
        repeatable=False,
        scopes=lambda _: scopes,
        urls=_urls_in,
    )


def _urls_in(arguments: _Arguments) -> list[str]:
    """The arguments that are URLs, any of which the server may fetch."""
    texts = (text.strip() for text in strings_in(arguments.root))
    return [text for text in texts if text.lower().startswith(("http://", "https://"))]


async def refresh_tools(backend: Backend, request: RefreshMcpTools) -> McpToolChanges:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    config = server.config(backend.settings)
    offered = await (await _session(backend.settings, server, config)).list_tools()
    host = host_and_port(config.server_url)[0] if isinstance(config, HttpConfig) else None
    return McpToolChanges(**await backend.store.write(mcp_servers.replace_tools, server, offered, host))


async def run_for_user(backend: Backend, request: RunMcpTool) -> ToolRun:
    """Calls a tool for a user directly. With no agent, there is no constitution and no workspace."""
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    offered = await backend.store.read(mcp_servers.server_tools, server.id, server.user_id)
    name = tools.find_tool(offered, request.tool_id).definition["remote_name"]
    try:
        session = await _session(backend.settings, server, server.config(backend.settings))
        text, failed = await session.call(name, parse_json(request.arguments)), False
    except SouveraineError as error:
        text, failed = f"Error: {error}", True
    return ToolRun(failed=failed, value=json.dumps(text, ensure_ascii=False))


@contextlib.asynccontextmanager
async def _place_for_agent(context: ToolContext, config: McpConfig) -> AsyncIterator[Sandbox | Destination]:
    if not isinstance(config, HttpConfig):
        async with workspace_sandbox(
            context.backend, context.agent.id, context.guard, "an MCP server"
        ) as box:
            yield box
        return
    # The URL may have changed since the tool was listed.
    scope = f"net:{host_and_port(config.server_url)[0]}"
    await context.guard.authorize_once([scope])
    async with context.guard.auditing_refusal(scope):
        destination = await _destination(context.backend.settings, config)
    yield destination


async def _destination(settings: Settings, config: HttpConfig) -> Destination:
    allowed = host_and_port(config.server_url)[:1] if config.by_operator else settings.network.allowed_hosts
    try:
        return await check_url(config.server_url, allowed)
    except Unavailable as error:
        raise Invalid(str(error)) from None


async def _session(
    settings: Settings, server: McpServer, config: McpConfig, place: Sandbox | Destination | None = None
) -> "Session":
    if place is None:
        place = await _destination(settings, config) if isinstance(config, HttpConfig) else Sandbox()
    # In a thread, since the first import takes long enough to stall other turns.
    await asyncio.to_thread(importlib.import_module, "souveraine_consciousness.common.mcp_client.session")
    from souveraine_consciousness.common.mcp_client.session import Session

    return Session(settings, server.name, config, place)

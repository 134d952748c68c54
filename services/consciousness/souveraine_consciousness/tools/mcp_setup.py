"""Answers the gateway's requests to list an MCP server's tools, and to sign in to it or out of it."""

import contextlib
from typing import TYPE_CHECKING

from souveraine.core.backend import Backend
from souveraine.errors import Invalid, SouveraineError
from souveraine.runtime.addresses import host_and_port
from souveraine.store.agent import agents, mcp_oauth, mcp_servers, mcp_sessions
from souveraine.store.agent.mcp_config import HttpConfig, McpServer
from souveraine.store.agent.mcp_servers import Listing
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.v1.mcp_pb2 import (
    ConnectMcpServer,
    FinishMcpSignIn,
    McpSignedOut,
    McpSignIn,
    McpToolChanges,
    RefreshMcpTools,
    SignOutOfMcpServer,
)
from souveraine_consciousness.common.guard import Guard, require_policy
from souveraine_consciousness.common.mcp_client.outcomes import SignInNeeded
from souveraine_consciousness.common.mcp_client.pool import SESSIONS, load_sdk, new_session
from souveraine_consciousness.common.mcp_client.targets import agent_target, user_target

if TYPE_CHECKING:
    from souveraine_consciousness.common.mcp_client.oauth import Account


async def refresh_tools(backend: Backend, request: RefreshMcpTools) -> McpToolChanges:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    return await _refresh(backend, server, request.agent_id)


async def connect(backend: Backend, request: ConnectMcpServer) -> McpSignIn:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    if not request.sign_in:
        with contextlib.suppress(SignInNeeded):
            await _refresh(backend, server)
            return McpSignIn()
    account = await _account(backend, server, request.redirect_uri)
    started = await account.start_sign_in(list(request.scopes))
    sign_in_id = await backend.store.write(mcp_oauth.add_sign_in, server, started.state)
    return McpSignIn(id=sign_in_id, url=started.url)


async def finish_sign_in(backend: Backend, request: FinishMcpSignIn) -> McpToolChanges:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    try:
        await (await _account(backend, server)).finish_sign_in(request.callback_url)
        await backend.store.write(mcp_sessions.end_all, server.id, "its owner signed in again")
        changes = await _refresh(backend, server)
    except SouveraineError as error:
        await backend.store.write(mcp_oauth.finish_sign_in, request.sign_in_id, str(error))
        raise
    await backend.store.write(mcp_oauth.finish_sign_in, request.sign_in_id, None)
    return changes


async def sign_out(backend: Backend, request: SignOutOfMcpServer) -> McpSignedOut:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    config = server.config(backend.settings)
    signs_in = isinstance(config, HttpConfig) and config.may_use_oauth()
    revoked = signs_in and await (await _account(backend, server)).revoke()
    await backend.store.write(mcp_oauth.drop_all, server.id)
    await backend.store.write(mcp_sessions.end_all, server.id, "its owner signed out")
    return McpSignedOut(revoked=revoked)


async def _account(backend: Backend, server: McpServer, redirect_uri: str | None = None) -> "Account":
    config = server.config(backend.settings)
    if not (isinstance(config, HttpConfig) and config.may_use_oauth()):
        raise Invalid("OAuth is for a server with a server_url and no Authorization header of its own")
    await load_sdk()
    from souveraine_consciousness.common.mcp_client.oauth import Account

    return Account(backend, server, config, redirect_uri)


async def _refresh(backend: Backend, server: McpServer, agent_id: str = "") -> McpToolChanges:
    try:
        listing = await (_list_as_agent(backend, server, agent_id) if agent_id else _list(backend, server))
    except SouveraineError as error:
        if not agent_id:
            await backend.store.write(mcp_servers.note_error, server, str(error))
        raise
    config = server.config(backend.settings)
    host = host_and_port(config.server_url)[0] if isinstance(config, HttpConfig) else None
    return McpToolChanges(**await backend.store.write(mcp_servers.replace_tools, server, listing, host))


async def _list(backend: Backend, server: McpServer) -> Listing:
    """In a session of its own, since a program that is kept running would not show its new tools."""
    session = await new_session(backend, user_target(backend, server))
    try:
        await session.open()
        return await session.list_tools()
    finally:
        await session.close()


async def _list_as_agent(backend: Backend, server: McpServer, agent_id: str) -> Listing:
    agent = await backend.store.read(agents.get_agent, agent_id)
    guard = Guard(backend, agent_id)
    guard.policy = await require_policy(backend, agent_id)
    async with agent_target(backend, server, agent, default_conversation_id(agent_id), guard) as target:
        return await SESSIONS.ask(backend, target, lambda session: session.list_tools())

"""Signing in to MCP servers. The store holds each step, so any gateway can take the next."""

import asyncio
from collections.abc import Sequence

from souveraine.core import worker_rpc
from souveraine.errors import Invalid, NotFound
from souveraine.store.agent import mcp_oauth
from souveraine.store.agent.mcp_config import McpServer
from souveraine.v1.mcp_pb2 import (
    ConnectMcpServer,
    FinishMcpSignIn,
    McpSignedOut,
    McpSignIn,
    McpToolChanges,
    SignOutOfMcpServer,
)
from souveraine_gateway.usecases.context import Gateway, RequestContext

_POLL_SECONDS = 0.5
_GONE = "this sign-in is unknown or has expired; start it again"


async def connect(
    context: RequestContext, server: McpServer, base_url: str, callback: str, scopes: Sequence[str] | None
) -> McpSignIn:
    """Refreshes the tools, or begins a sign-in. With `scopes`, even none, it always begins one."""
    request = ConnectMcpServer(
        user_id=server.user_id,
        server_id=server.id,
        redirect_uri=_public_url(context.gateway, base_url) + callback,
        sign_in=scopes is not None,
        scopes=scopes,
    )
    return await worker_rpc.send(context.gateway.bus, context.settings, request, McpSignIn)


async def wait_for(context: RequestContext, sign_in_id: str) -> None:
    while sign_in := await context.gateway.store.read_small(mcp_oauth.find_sign_in, sign_in_id):
        if sign_in.error:
            raise Invalid(sign_in.error)
        if sign_in.finished:
            return
        await asyncio.sleep(_POLL_SECONDS)
    raise NotFound(_GONE)


async def finish(gateway: Gateway, state: str, base_url: str, path_and_query: str) -> None:
    sign_in = await gateway.store.read_small(mcp_oauth.find_sign_in, mcp_oauth.sign_in_id(state))
    if sign_in is None:
        raise NotFound(_GONE)
    if sign_in.error:
        raise Invalid(sign_in.error)
    if not sign_in.finished:
        request = FinishMcpSignIn(
            user_id=sign_in.user_id,
            server_id=sign_in.server_id,
            sign_in_id=sign_in.id,
            callback_url=_public_url(gateway, base_url) + path_and_query,
        )
        await worker_rpc.send(gateway.bus, gateway.settings, request, McpToolChanges)
        gateway.bus.note_change(sign_in.user_id)


async def signed_in(context: RequestContext) -> set[str]:
    """The ids of the servers that the caller is signed in to."""
    return await context.gateway.store.read(mcp_oauth.signed_in, context.settings, context.caller.user_id)


async def sign_out(context: RequestContext, server: McpServer) -> bool:
    """Returns whether the tokens' issuer revoked them. They are deleted either way."""
    request = SignOutOfMcpServer(user_id=server.user_id, server_id=server.id)
    return (await worker_rpc.send(context.gateway.bus, context.settings, request, McpSignedOut)).revoked


def _public_url(gateway: Gateway, base_url: str) -> str:
    return str(gateway.settings.server.public_url or base_url).rstrip("/")

"""Routes for signing in to an MCP server with OAuth."""

from collections.abc import AsyncGenerator
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import PlainTextResponse

from souveraine.errors import SouveraineError
from souveraine_gateway.http.access import OAUTH_CALLBACKS
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.errors import response_for
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sse import event, event_stream
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.mcp_servers import listed_tool_json
from souveraine_gateway.usecases import mcp_servers, mcp_sign_in

router = new_router("mcp-servers")

# Each issuer has its own, so that one cannot pass off another's code as its own.
_CALLBACK = OAUTH_CALLBACKS + "{issuer_hash}/callback"
_PAGE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_Scopes = Annotated[str | None, Query(pattern=r"^[ !#-\[\]-~]*$", max_length=4096)]


@router.get("/mcp-servers/connect/{mcp_server_id}")
async def connect_mcp_server(
    context: Context, request: Request, mcp_server_id: str, scope: _Scopes = None
) -> Response:
    """Streams the URL to sign in at, if the server wants that, and then its tools."""
    server = await mcp_servers.get_server(context, mcp_server_id)
    scopes = None if scope is None else scope.split()

    async def events() -> AsyncGenerator[bytes, None]:
        yield _event("connection_attempt", server_name=server.name)
        try:
            sign_in = await mcp_sign_in.connect(context, server, str(request.base_url), _CALLBACK, scopes)
            if sign_in.url:
                yield _event("oauth_required", message="The server wants you to sign in.")
                yield _event("authorization_url", url=sign_in.url, session_id=sign_in.id)
                yield _event("waiting_for_auth", message="Open the URL in a browser.")
                await mcp_sign_in.wait_for(context, sign_in.id)
            tools = await mcp_servers.list_tools(context, server.id)
            yield _event("success", tools=[listed_tool_json(tool) for tool in tools])
        except SouveraineError as error:
            yield _event("error", message=str(error))

    return event_stream(context, events(), pings=False, run_id=None)


@router.delete("/mcp-servers/connect/{mcp_server_id}")
async def sign_out_of_mcp_server(context: Context, mcp_server_id: str) -> Json:
    """Deletes the tokens. `revoked` says whether their issuer revoked them too."""
    server = await mcp_servers.get_server(context, mcp_server_id)
    return {"revoked": await mcp_sign_in.sign_out(context, server)}


@router.get(_CALLBACK.removeprefix(router.prefix), include_in_schema=False)
async def finish_mcp_sign_in(request: Request, state: str = "") -> Response:
    """The person's browser comes here, with no key."""
    visited = f"{request.url.path}?{request.url.query}"
    try:
        await mcp_sign_in.finish(request.app.state.gateway, state, str(request.base_url), visited)
    except SouveraineError as error:
        return PlainTextResponse(f"Error: {error}", response_for(error).status_code, _PAGE_HEADERS)
    return PlainTextResponse("You are signed in, and can close this page.", headers=_PAGE_HEADERS)


def _event(name: str, **fields: object) -> bytes:
    return event({"event": name, **fields}, named=False)

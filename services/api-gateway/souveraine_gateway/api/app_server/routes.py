"""The socket, and the plain routes that the protocol has beside it."""

from fastapi import Request, WebSocket
from fastapi.responses import PlainTextResponse

from souveraine_gateway.api.app_server import dispatch, events
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sockets import JsonSocket
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.health import require_ready

router = new_router("app server", "")


@router.websocket("/")
@router.websocket("/ws")
async def open_socket(socket: WebSocket) -> None:
    await socket.accept()
    await dispatch.serve(JsonSocket(socket))


@router.get("/healthz", response_class=PlainTextResponse)
async def is_alive() -> str:
    """200 while this gateway answers."""
    return "ok\n"


@router.get("/readyz", response_class=PlainTextResponse)
async def is_ready(request: Request) -> str:
    """200 once a turn can be served."""
    await require_ready(request.app.state.gateway)
    return "ok\n"


@router.get("/app-server-info")
async def app_server_info() -> Json:
    """What the WebSocket at `/ws` can do."""
    return {"type": "app_server_info_response", "request_id": "http", "success": True} | events.server_info()

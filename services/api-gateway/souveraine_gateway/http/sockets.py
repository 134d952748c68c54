"""WebSockets: who may open one, how much it may hold, and a socket that carries JSON."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.types import Scope
from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine.settings.server import ServerSettings
from souveraine_gateway.http.bodies import parse_body
from souveraine_gateway.http.errors import Throttled
from souveraine_gateway.http.limits import Quota
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import Gateway, RequestContext

SOCKET_PATHS = ("/", "/ws")
MISSED_PINGS = 8
"""A ping waits behind what was sent before it, so this also bounds how slowly a client may read."""
_TRY_LATER = 1013


def check_origin(server: ServerSettings, headers: Headers) -> None:
    for origin in headers.getlist("origin"):
        try:
            is_own = urlsplit(origin).netloc.lower() == headers.get("host", "").lower()
        except ValueError:
            is_own = False
        if not (is_own or {origin, "*"} & set(server.cors_origins)):
            raise Forbidden("A page of this origin may not connect. Add it to server.cors_origins.")


def check_upgrade(server: ServerSettings, scope: Scope) -> None:
    """CORS does not hold for WebSockets, so any page could otherwise open one and read from it."""
    check_origin(server, Headers(scope=scope))
    if scope["path"] not in SOCKET_PATHS:
        raise NotFound("The WebSocket is at /ws.")
    if b"channel=" in scope["query_string"]:
        raise Invalid(
            "This client opens a socket for each channel. Upgrade it to one that opens a single one."
        )


class BoundedSocketProtocol(WebSocketsSansIOProtocol):
    """Counts a frame that is still arriving among its user's bodies, and lets the app end its own socket."""

    _held = 0

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.conn.debug = False  # It would log keys and messages.

    def data_received(self, data: bytes) -> None:
        if account := self._account():
            try:
                account[0].take(account[1], len(data))
            except Throttled as error:
                self.conn.fail(_TRY_LATER, str(error))
                return self.handle_parser_exception()
            self._held += len(data)
        return super().data_received(data)

    def send_receive_event_to_app(self) -> None:
        self._release()
        super().send_receive_event_to_app()

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        self.transport.abort()  # Closing would wait for a reader that has stopped.

    def shutdown(self) -> None:
        if self.close_sent or not self.handshake_complete:
            super().shutdown()

    def _account(self) -> tuple[Quota, str] | None:
        scope: Any = getattr(self, "scope", {})
        return (
            (scope["app"].state.body_limits.in_memory, scope["caller"].user_id) if "caller" in scope else None
        )

    def _release(self) -> None:
        if account := self._account():
            account[0].give_back(account[1], self._held)
        self._held = 0


class JsonSocket:
    """An accepted socket. Sending to one that has closed does nothing, since its reader ends the work."""

    def __init__(self, socket: WebSocket) -> None:
        gateway: Gateway = socket.app.state.gateway
        self._socket = socket
        self._in_order = asyncio.Lock()
        self.context = RequestContext(gateway, socket.scope["caller"])
        self.stopping = gateway.stopping

    def count_request(self) -> None:
        """Raises `Throttled` past the key's rate."""
        self._socket.scope["count_request"]()

    async def receive(self) -> Json | None:
        """The next object, or None when the socket has closed. Raises `Invalid` for any other frame."""
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            return None
        if (text := message.get("text")) is None:
            raise Invalid("a frame must be text")
        if not isinstance(value := await parse_body(text.encode()), dict):
            raise Invalid("a frame must hold one JSON object")
        return value

    async def send(self, message: Json) -> None:
        async with self._in_order:
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.send_text(to_json(message).decode())

    async def close(self, code: int, reason: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(code, reason)

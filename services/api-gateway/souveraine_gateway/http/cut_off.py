"""Middleware that answers the requests that a stopping gateway cuts off, which would get a bare 500."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine.errors import Unavailable
from souveraine_gateway.http.errors import response_for

_DETAIL = (
    "the gateway stopped before it could answer, and the request may have taken effect; "
    "a turn goes on, so send its message again with the same otid to get the reply"
)


class CutOffMiddleware:
    def __init__(self, app: ASGIApp, stopping: asyncio.Future[None]) -> None:
        self._app = app
        self._stopping = stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = False

        async def noting(message: Message) -> None:
            nonlocal began
            began = True
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        except asyncio.CancelledError:
            if began or not self._stopping.done():
                raise
            return await response_for(Unavailable(_DETAIL))(scope, receive, send)

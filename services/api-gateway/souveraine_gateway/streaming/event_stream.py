"""Server-sent events as a response. Not sse-starlette, which spends 0.6 ms on the tasks of each stream."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable

from fastapi import Response
from starlette.types import Receive, Scope, Send

from souveraine_gateway.context import Gateway

_SLOWEST_READER_SECONDS = 120
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


class EventStream(Response):
    """`ping` makes what is sent now and then. A stream that `drains` may finish while the gateway stops."""

    def __init__(
        self,
        gateway: Gateway,
        events: AsyncGenerator[bytes, None],
        ping: Callable[[], bytes],
        *,
        drains: bool,
    ) -> None:
        self.status_code, self.raw_headers, self.background = 200, [*_HEADERS], None
        self._events = events
        self._ping = ping
        self._ping_seconds = gateway.settings.server.ping_seconds
        self._stopping = gateway.stopping
        self._grace_seconds = gateway.settings.cluster.drain_seconds if drains else 0
        self._stalled = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        end = asyncio.timeout(None)
        try:
            async with end:
                await self._send_events(receive, send, end)
        except TimeoutError:
            if not end.expired():
                raise
        if not self._stalled:
            await send({"type": "http.response.body"})

    async def _send_events(self, receive: Receive, send: Send, end: asyncio.Timeout) -> None:
        sending = True

        def end_after(seconds: float) -> None:
            if sending and not end.expired():
                end.reschedule(asyncio.get_running_loop().time() + seconds)

        def gateway_stops(_: object) -> None:
            end_after(self._grace_seconds)

        attending = asyncio.create_task(self._attend_client(receive, send))
        attending.add_done_callback(lambda _: end_after(0))
        self._stopping.add_done_callback(gateway_stops)
        try:
            async for chunk in self._events:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            sending = False
            attending.cancel()
            self._stopping.remove_done_callback(gateway_stops)
            await self._events.aclose()

    async def _attend_client(self, receive: Receive, send: Send) -> None:
        """Pings until the client leaves or stops reading."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._ping_seconds):
                    while (await receive())["type"] != "http.disconnect":
                        pass
                    return
            try:
                async with asyncio.timeout(_SLOWEST_READER_SECONDS):
                    await send({"type": "http.response.body", "body": self._ping(), "more_body": True})
            except TimeoutError:
                self._stalled = True
                return

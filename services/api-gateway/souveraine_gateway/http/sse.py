"""Responses made of server-sent events.

sse-starlette is not used, because it spends 0.6 ms on the tasks of each stream.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable

from fastapi import Response
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.messages import ping_json
from souveraine_gateway.usecases.context import Gateway, RequestContext

_SLOWEST_READER_SECONDS = 120
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


class EventStream(Response):
    """Sends `events`, and `ping()` at intervals. One that `drains` may finish while the gateway stops."""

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

        pinging = asyncio.create_task(self._ping_client(receive, send))
        pinging.add_done_callback(lambda _: end_after(0))
        self._stopping.add_done_callback(gateway_stops)
        try:
            async for chunk in self._events:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            sending = False
            pinging.cancel()
            self._stopping.remove_done_callback(gateway_stops)
            await self._events.aclose()

    async def _ping_client(self, receive: Receive, send: Send) -> None:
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


def event(message: Json, *, named: bool = True) -> bytes:
    # The SDKs drop named events, except for `error`, which makes them raise.
    name = b"event: error\n" if named and message["message_type"] == "error_message" else b""
    return name + b"data: " + to_json(message) + b"\n\n"


def event_stream(
    context: RequestContext, events: AsyncGenerator[bytes, None], *, pings: bool, run_id: str | None
) -> Response:
    """A stream of `events`. Its pings are messages if the client asked for those, and otherwise comments."""
    return EventStream(
        context.gateway,
        events,
        lambda: event(ping_json(run_id)) if pings else b": \n\n",
        drains=run_id is not None,
    )

"""Counts each user's long-lived requests, and ends them when their key is revoked."""

import asyncio
import logging
from collections.abc import Set
from contextlib import suppress

from sqlalchemy import Connection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine.core.backend import Backend
from souveraine.errors import Unauthenticated, Unavailable
from souveraine.store.account import users
from souveraine.store.account.users import Caller
from souveraine_gateway.http.limits import Quota

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_ENDINGS = {
    "GET": (
        "/events",
        "/v1/changes",
    ),
    "POST": ("/messages", "/stream", "/completions", "/mcp"),
}


def stays_open(method: str, path: str) -> bool:
    """Whether the request may be long-lived. Judged by path, since a send is refused before it is stored."""
    return path.endswith(_ENDINGS.get(method, ())) or path.startswith("/v1/mcp-servers/connect/")


class OpenStreams:
    def __init__(self, backend: Backend) -> None:
        most = backend.settings.limits.max_streams
        self._store = backend.store
        self._quota = Quota(
            most, f"one user may have {most} streams, sends and sockets open (limits.max_streams)"
        )
        self._open: dict[asyncio.Timeout, Caller] = {}
        self._watch: asyncio.Task[None] | None = None

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Runs the request as one of its user's. Raises a `SouveraineError` only if nothing has been sent."""
        caller: Caller = scope["caller"]
        last: Message | None = None

        async def send_and_remember(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        self._quota.take(caller.user_id, 1)
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._open[deadline] = caller
                if self._watch is None or self._watch.done():
                    self._watch = asyncio.create_task(self._end_revoked_streams())
                await app(scope, receive, send_and_remember)
        except TimeoutError:
            if not deadline.expired():
                raise
            if last is None:
                raise Unauthenticated("This request's key no longer works.") from None
            if last["type"] in ("websocket.accept", "websocket.send"):
                with suppress(OSError):
                    await send(
                        {"type": "websocket.close", "code": 1008, "reason": "The key no longer works."}
                    )
            elif last.get("more_body", last["type"] == "http.response.start"):
                await send({"type": "http.response.body"})
        finally:
            self._open.pop(deadline, None)
            self._quota.give_back(caller.user_id, 1)

    async def _end_revoked_streams(self) -> None:
        """Polls the store while any stream is open, since the CLI and other gateways revoke keys too."""
        while self._open:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                refused = await self._store.read_small(_refused, set(self._open.values()))
            except Unavailable as error:
                log.warning("cannot check the keys of open streams", extra={"reason": str(error)})
                continue
            for deadline in [deadline for deadline, caller in self._open.items() if caller in refused]:
                del self._open[deadline]
                deadline.reschedule(0)


def _refused(connection: Connection, callers: Set[Caller]) -> set[Caller]:
    revoked = users.revoked_among(connection, [caller.key_id for caller in callers if caller.key_id])
    closed = users.any_key_created(connection)
    return {caller for caller in callers if caller.key_id in revoked or (closed and caller.keyless)}

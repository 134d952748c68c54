"""Requests that stay open: counted for each user, and ended when their key no longer lets them in."""

import asyncio
import logging
from collections.abc import Set

from sqlalchemy import Connection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine.core.backend import Backend
from souveraine.errors import Unauthenticated, Unavailable
from souveraine.store.account import users
from souveraine.store.account.users import Caller
from souveraine_gateway.limits import Quota

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_ENDINGS = {"GET": ("/events",), "POST": ("/messages", "/stream", "/completions")}


def stays_open(method: str, path: str) -> bool:
    """Told from the path, since a send must be refused before its message is stored."""
    return path.endswith(_ENDINGS.get(method, ()))


class OpenStreams:
    def __init__(self, backend: Backend) -> None:
        most = backend.settings.limits.max_streams
        self._store = backend.store
        self._places = Quota(most, f"one user may have {most} streams and sends open (limits.max_streams)")
        self._open: dict[asyncio.Timeout, Caller] = {}
        self._watch: asyncio.Task[None] | None = None

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises a `SouveraineError` only while nothing has been sent."""
        caller: Caller = scope["caller"]
        last: Message | None = None

        async def send_noting(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        self._places.take(caller.user_id, 1)
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._open[deadline] = caller
                if self._watch is None or self._watch.done():
                    self._watch = asyncio.create_task(self._end_the_revoked())
                await app(scope, receive, send_noting)
        except TimeoutError:
            if not deadline.expired():
                raise
            if last is None:
                raise Unauthenticated("This request's key no longer works.") from None
            if last.get("more_body", last["type"] == "http.response.start"):
                await send({"type": "http.response.body"})
        finally:
            self._open.pop(deadline, None)
            self._places.give_back(caller.user_id, 1)

    async def _end_the_revoked(self) -> None:
        """Asks the store, since the CLI and other gateways revoke keys too. Ends with the last stream."""
        while self._open:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                refused = await self._store.peek(_refused, set(self._open.values()))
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

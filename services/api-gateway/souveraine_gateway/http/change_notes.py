"""Notes a change after each request that may have made one."""

import re

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine.runtime.bus import Bus
from souveraine_gateway.streams.changes import EVERYONE

_READING_POSTS = ("/search", "/count", "/git-upload-pack", "/recompile", "/preview", "/preview-raw-payload")
_SHARED_SETTINGS = ("/v1/server/", "/v1/providers")
_UNDER_AGENT = re.compile(r"/(agent-[0-9a-f-]{36})(/.)?")


def may_write(scope: Scope) -> bool:
    method = scope["method"]
    return method in ("PUT", "PATCH", "DELETE") or (
        method == "POST" and not scope["path"].endswith(_READING_POSTS)
    )


class ChangeNotesMiddleware:
    def __init__(self, app: ASGIApp, bus: Bus) -> None:
        self._app = app
        self._bus = bus

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "caller" not in scope or not may_write(scope):
            return await self._app(scope, receive, send)
        # An operator may act on another user's agent. One that is being deleted has no owner to look up.
        named = _UNDER_AGENT.search(scope["path"])
        is_kept = named and (named[2] or scope["method"] != "DELETE")
        subject = named[1] if named and is_kept else scope["caller"].user_id
        if scope["path"].startswith(_SHARED_SETTINGS):
            subject = EVERYONE
        accepted = False

        async def send_and_note(message: Message) -> None:
            nonlocal accepted
            if message["type"] == "http.response.start" and message["status"] < 400:
                accepted = True
                self._bus.note_change(subject)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            # A streamed answer, such as a git push's, starts before the change is made.
            if accepted:
                self._bus.note_change(subject)

"""Two guards that any change may ask for: against being made twice, and against undoing another unseen."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.types import Message

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Invalid, Outdated
from souveraine.store import Store
from souveraine.store.account import saves

SAVE_HEADER = "x-souveraine-save"
EXPECTED = "_expected"
_WAIT_SECONDS = saves.HOLD_SECONDS + 5
_POLL_SECONDS = 0.05
_ATTEMPTS = 5


async def guarded(request: Request, handle: Callable[[], Awaitable[Response]], expected: Any) -> Response:
    """Handles the request unless it was done before, or the fields in `expected` now have other values."""
    if not isinstance(expected, dict | None):
        raise Invalid(f"{EXPECTED} must be an object of fields and the values that they had")
    store: Store = request.app.state.gateway.store
    path, name = request.scope["path"], request.headers.get(SAVE_HEADER) or new_id("save")
    save_id = _digest(request.scope["caller"].user_id, request.method, path, name)
    if not await _begin(store, save_id, None if expected is None else _digest(path)):
        return JSONResponse({"detail": "This was done already."}, 208)
    done = False
    try:
        response = await (handle() if expected is None else _if_unchanged(request, handle, expected))
        done = response.status_code < 400
        return response
    finally:
        await asyncio.shield(store.write(saves.end_save, save_id, done=done))


async def _begin(store: Store, save_id: str, path: str | None) -> bool:
    deadline = time.monotonic() + _WAIT_SECONDS
    while (state := await store.write(saves.begin_save, save_id, path)) == "busy":
        if time.monotonic() > deadline:
            raise Conflict("An earlier try is under way, or was cut off. See whether it took effect.")
        await asyncio.sleep(_POLL_SECONDS)
    return state == "begun"


async def _if_unchanged(
    request: Request, handle: Callable[[], Awaitable[Response]], expected: dict[str, Any]
) -> Response:
    """The held path keeps guarded saves out. A route that others write too checks `seen` as it writes."""
    for _ in range(_ATTEMPTS):
        current = request.scope["seen"] = await _current(request)
        if isinstance(current, Response):
            return current
        if not holds(expected, current, await request.json()):
            detail = "This was changed since you read it, so nothing was saved."
            return JSONResponse({"detail": detail, "current": current}, 412)
        try:
            return await handle()
        except Outdated:
            continue
    raise Conflict("This is being changed all the time, so nothing was saved. Try again.")


def holds(expected: Any, current: Any, wanted: Any) -> bool:
    """Whether each expected field has that value still, or already has the wanted one."""
    if isinstance(expected, dict) and expected and isinstance(current, dict | None):
        wanted = wanted if isinstance(wanted, dict) else {}
        return all(holds(was, (current or {}).get(k), wanted.get(k, was)) for k, was in expected.items())
    return current in (expected, wanted)


async def _current(request: Request) -> Any:
    """What the caller gets at this path, or finds in its parent's list. Otherwise the refusal."""
    path = request.scope["path"]
    answer = await _get(request, path)
    if answer.status_code == 405:
        parent, _, name = path.rpartition("/")
        listed = await _get(request, parent)
        if listed.status_code in (404, 405) or not isinstance(items := json.loads(bytes(listed.body)), list):
            raise Invalid(f"this route cannot check {EXPECTED}")
        return next((item for item in items if name in (item.get("id"), item.get("name"))), None)
    if answer.status_code == 404 and request.method == "PUT":
        return None
    return json.loads(bytes(answer.body)) if answer.status_code == 200 else answer


async def _get(request: Request, path: str) -> Response:
    """Through the whole app, so that the value has the shape and the checks that the client's read had."""
    kept = ("type", "asgi", "http_version", "scheme", "server", "client", "query_string")
    headers = [pair for pair in request.scope["headers"] if not pair[0].startswith(b"content-")]
    scope = {name: request.scope.get(name) for name in kept} | {"headers": headers}
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        sent.append(message)

    await request.app(scope | {"method": "GET", "path": path}, receive, send)
    if b"json" not in dict(sent[0]["headers"]).get(b"content-type", b""):
        raise Invalid(f"this route cannot check {EXPECTED}")
    body = b"".join(message.get("body", b"") for message in sent)
    return Response(body, sent[0]["status"], media_type="application/json")


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

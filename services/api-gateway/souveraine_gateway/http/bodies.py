"""Reads request bodies into memory within limits, and cleans their text so that it is safe to store."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, OverLimit, TooLarge
from souveraine.settings.limits import LimitSettings
from souveraine_gateway.http.change_notes import may_write
from souveraine_gateway.http.errors import as_http_error
from souveraine_gateway.http.limits import Quota
from souveraine_gateway.http.saves import EXPECTED, SAVE_HEADER, guarded

MAX_JSON_MARKS = 2_000_000
"""Commas and opening brackets, which bound the values. Parsed, `{}` takes thirty times its size."""
_BODIES_AT_ONCE = 4
_SMALL_BYTES = 1 << 20


class BodyLimits:
    def __init__(self, limits: LimitSettings) -> None:
        self.most_bytes = limits.max_body_mb << 20
        self.too_large = f"a request's body has at most {limits.max_body_mb} MiB (limits.max_body_mb)"
        self.in_memory = Quota(
            _BODIES_AT_ONCE * self.most_bytes,
            f"one user's requests may hold {_BODIES_AT_ONCE * limits.max_body_mb} MiB at once",
        )


class _BoundedRequest(Request):
    """A request whose `body` and `json` keep to the limits. A route that streams calls neither.

    They raise `HTTPException`, the only error that FastAPI lets out of them.
    """

    _held = 0

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            try:
                self._body = await self._read(self.app.state.body_limits)
            except (TooLarge, OverLimit) as error:
                raise as_http_error(error) from error
        return self._body

    async def json(self) -> Any:
        body = await self.body()
        try:
            return await parse_body(body)
        except Invalid as error:
            raise HTTPException(422, f"body: {error}") from error

    async def take_expected(self) -> Any:
        """Takes `_expected` out of a JSON body, since no route's own schema knows it."""
        if "json" not in self.headers.get("content-type", "") or EXPECTED.encode() not in await self.body():
            return None
        if not isinstance(body := await self.json(), dict) or EXPECTED not in body:
            return None
        expected = body.pop(EXPECTED)
        self._body = json.dumps(body).encode()
        return expected

    def release(self) -> None:
        if self._held:
            self.app.state.body_limits.in_memory.give_back(self.scope["caller"].user_id, self._held)

    async def _read(self, limits: BodyLimits) -> bytes:
        if int(self.headers.get("content-length", 0)) > limits.most_bytes:
            raise TooLarge(limits.too_large)
        chunks = []
        async for chunk in self.stream():
            if self._held + len(chunk) > limits.most_bytes:
                raise TooLarge(limits.too_large)
            limits.in_memory.take(self.scope["caller"].user_id, len(chunk))
            self._held += len(chunk)
            chunks.append(chunk)
        return b"".join(chunks)


async def parse_body(body: bytes) -> Any:
    return parse_json(body) if len(body) < _SMALL_BYTES else await asyncio.to_thread(_parse, body)


def _parse(body: bytes) -> Any:
    if sum(map(body.count, b",[{")) > MAX_JSON_MARKS:
        raise Invalid(f"JSON may hold at most {MAX_JSON_MARKS:,} commas and opening brackets")
    return parse_json(body)


class BoundedBodyRoute(APIRoute):
    """A route that reads its body through `_BoundedRequest`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_clean(request: Request) -> Response:
            clean = _BoundedRequest(request.scope, request.receive)
            try:
                expected = await clean.take_expected() if self.body_field else None
                is_guarded = expected is not None or SAVE_HEADER in request.headers
                if is_guarded and "caller" in request.scope and may_write(request.scope):
                    return await guarded(clean, lambda: handle(clean), expected)
                return await handle(clean)
            finally:
                clean.release()

        return handle_clean

"""Middleware that rewrites each error on OpenAI's paths into OpenAI's shape, whichever layer made it."""

import json
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine_gateway.http.errors import crash_detail
from souveraine_gateway.schemas.common import Json

_PATHS = ("/openai/", "/v1/chat/completions")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 413: "request_too_large", 429: "rate_limit_exceeded"}
_NAMED_FIELD = re.compile(r"(?:body\.)?([a-z_]+(?:\.\w+)*): ")


def error_json(status: int, detail: str) -> Json:
    named = _NAMED_FIELD.match(detail)
    param = named[1] if named and status < 500 and named[1] != "body" else None
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    code = "model_not_found" if (status, param) == (404, "model") else _CODES.get(status)
    return {"error": {"message": detail.removeprefix("body."), "type": kind, "param": param, "code": code}}


class OpenAIErrorMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(_PATHS):
            return await self._app(scope, receive, send)
        start: Message = {}

        async def refuse(status: int, detail: str, headers: dict[str, str]) -> None:
            await JSONResponse(error_json(status, detail), status, headers)(scope, receive, send)

        async def reshape(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            if start["status"] < 400:
                await send(message)
            elif message["type"] == "http.response.body":
                kept = {
                    k: v for k, v in Headers(raw=start["headers"]).items() if not k.startswith("content-")
                }
                status = 400 if start["status"] == 422 else start["status"]
                await refuse(status, str(json.loads(message["body"])["detail"]), kept)

        try:
            return await self._app(scope, receive, reshape)
        except Exception as error:
            if not start:
                await refuse(500, crash_detail(error), {})
            raise

"""Turns errors into responses as Letta's clients read them: a status, and a `detail` that is a string."""

from collections.abc import Mapping

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from souveraine import errors
from souveraine.domain.text import clean

_STATUSES: dict[type[errors.SouveraineError], int] = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.OverLimit: 429,
    errors.SouveraineError: 503,
}


class Throttled(errors.OverLimit):
    """A limit that lifts by itself was reached. Nothing was done, so the request can be sent again."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


def error_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    # The SDKs would repeat a POST after a 409 or a 5xx, and a repeat with no otid is a second message.
    return JSONResponse({"detail": clean(detail)}, status, headers or {"x-should-retry": "false"})


def as_http_error(error: errors.SouveraineError) -> HTTPException:
    if isinstance(error, Throttled):
        return HTTPException(429, str(error), {"Retry-After": str(error.seconds)})
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    special = {401: {"WWW-Authenticate": 'Basic realm="Souveraine"'}, 503: {"Retry-After": "1"}}
    return HTTPException(status, str(error), special.get(status))


def response_for(error: errors.SouveraineError) -> JSONResponse:
    refused = as_http_error(error)
    return error_response(refused.status_code, refused.detail, refused.headers)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(errors.SouveraineError)
    async def refused(_: Request, error: errors.SouveraineError) -> JSONResponse:
        return response_for(error)

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(ValidationError)
    async def malformed(_: Request, error: RequestValidationError | ValidationError) -> JSONResponse:
        return error_response(422, errors.describe_problems(error.errors()))

    @app.exception_handler(Exception)
    async def crashed(_: Request, error: Exception) -> JSONResponse:
        return error_response(500, crash_detail(error))


def failure_status(stop_reason: str) -> int:
    """The status for a run that ended with an error."""
    return {"context_window_overflow_in_system_prompt": 400, "error": 503}.get(stop_reason, 502)


def crash_detail(error: Exception) -> str:
    return f"the server failed with {type(error).__name__}; its log has the details"

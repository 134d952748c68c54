"""Middleware that counts, times and traces every request."""

import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from souveraine.runtime.logs import set_log_fields
from souveraine.runtime.telemetry import metrics, tracing


class TelemetryMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, answered = time.monotonic(), False
        set_log_fields()

        def record(status: int) -> None:
            nonlocal answered
            answered, route = True, _route(scope, status)
            metrics.HTTP_RESPONSES.labels(route, status).inc()
            metrics.HTTP_SECONDS.labels(route).observe(time.monotonic() - began)
            if span:
                span.update_name(route)
                span.set_attribute("http.response.status_code", status)

        async def send_and_record(message: Message) -> None:
            await send(message)
            if message["type"] == "http.response.start":
                record(message["status"])

        with tracing.span("request", Headers(scope=scope).get("traceparent", "")) as span:
            try:
                await self._app(scope, receive, send_and_record)
            except Exception:
                if not answered:
                    record(500)
                raise


def _route(scope: Scope, status: int) -> str:
    """The route's pattern. A request that was refused access, or that fits no route, has none."""
    return f"{scope['method']} {scope['route'].path}" if "route" in scope and status != 405 else "none"

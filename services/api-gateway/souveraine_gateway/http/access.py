"""Authenticates and rate-limits each request before its body is read."""

import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from souveraine.errors import Invalid, SouveraineError, Unauthenticated
from souveraine_gateway.http.auth import Authenticator
from souveraine_gateway.http.errors import response_for
from souveraine_gateway.http.limits import RateLimiter
from souveraine_gateway.http.open_streams import OpenStreams, stays_open
from souveraine_gateway.http.sockets import check_upgrade
from souveraine_gateway.usecases.context import Gateway

PUBLIC_PATHS = {"/v1/health", "/v1/sign-in", "/openapi.json", "/healthz", "/readyz"}
OAUTH_CALLBACKS = "/v1/mcp-oauth/"


class AccessMiddleware:
    """Puts the `Caller` into the request's scope. Every path needs a key unless it is listed as public."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        limits = gateway.settings.limits
        self._app = app
        self._server = gateway.settings.server
        self._authenticator = Authenticator(gateway)
        self._streams = OpenStreams(gateway)
        self._keys = RateLimiter(
            limits.requests_per_second,
            limits.burst_seconds,
            f"one key may send {limits.requests_per_second:g} requests a second (limits.requests_per_second)",
        )
        self._keyless = RateLimiter(
            limits.keyless_requests_per_second,
            limits.burst_seconds,
            "too many requests without a valid key came from this address",
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Clients disagree about trailing slashes, and some do not follow redirects.
        scope["path"] = scope["path"].rstrip("/") or "/"
        try:
            if is_socket := scope["type"] == "websocket":
                check_upgrade(self._server, scope)
            await self._admit(scope)
            if is_socket or stays_open(scope["method"], scope["path"]):
                return await self._streams.serve(self._app, scope, receive, send)
        except SouveraineError as error:
            return await response_for(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        """Identifies the caller and counts the request.

        A valid key is never charged for keyless requests from its address, which may be a proxy's.
        """
        address, now = (scope.get("client") or ("",))[0], time.monotonic()
        is_public = scope["path"] in PUBLIC_PATHS or _is_for_browsers(scope["path"])
        if is_public and scope["type"] == "http" and not self._keyless.wait(address, now):
            return
        try:
            caller = scope["caller"] = await self._authenticator.identify(Headers(scope=scope))
        except Unauthenticated:
            self._keyless.spend(address, now)
            raise
        scope["count_request"] = lambda: self._keys.spend(caller.key_id or caller.user_id, time.monotonic())
        scope["count_request"]()
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise Invalid("the URL holds a NUL character")


def _is_for_browsers(path: str) -> bool:
    return path == "/" or path.startswith(("/viewport/", OAUTH_CALLBACKS))

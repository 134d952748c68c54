"""Every request passes here before its body is read. A route is closed unless it is listed as public."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from souveraine.errors import Invalid, SouveraineError
from souveraine_gateway.auth import Authenticator
from souveraine_gateway.context import Gateway
from souveraine_gateway.failures import response_for

PUBLIC_PATHS = {"/v1/health", "/openapi.json"}


class Door:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app = app
        self._authenticator = Authenticator(gateway)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Clients disagree about trailing slashes, and some do not follow redirects.
        scope["path"] = scope["path"].rstrip("/") or "/"
        try:
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise Invalid("the URL holds a NUL character")
            if scope["path"] not in PUBLIC_PATHS:
                scope["caller"] = await self._authenticator.identify(Headers(scope=scope))
        except SouveraineError as error:
            return await response_for(error)(scope, receive, send)
        return await self._app(scope, receive, send)

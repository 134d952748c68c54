"""Routers whose routes are built when a request first needs them.

FastAPI builds a route's validators as it is declared. For all routes together that is a third of a start and
much memory, and a server uses few of them.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib.metadata import version
from typing import Any, cast

from fastapi import APIRouter, Depends
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute, Match, compile_path
from starlette.types import Receive, Scope, Send

from souveraine_gateway.http.bodies import BoundedBodyRoute
from souveraine_gateway.http.key_limits import check_key_limits


class DeferredRoute(BaseRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._path, self._endpoint, self._options = path, endpoint, options

    @cached_property
    def built(self) -> APIRoute:
        return BoundedBodyRoute(self._path, self._endpoint, **self._options)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return compile_path(self._path)[0]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return self.built.matches(scope) if self._pattern.match(scope["path"]) else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.built.handle(scope, receive, send)


def new_router(tag: str, prefix: str = "/v1", *, include_in_schema: bool = True) -> APIRouter:
    """A router that checks a key's limits, bounds JSON bodies and cleans their text."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        dependencies=[Depends(check_key_limits)],
        route_class=cast(type[APIRoute], DeferredRoute),
        include_in_schema=include_in_schema,
    )


def http_routes(routers: Iterable[APIRouter]) -> list[APIRoute]:
    return [route.built for router in routers for route in router.routes if isinstance(route, DeferredRoute)]


def openapi_document(routers: Iterable[APIRouter]) -> dict[str, Any]:
    return get_openapi(title="Souveraine", version=version("souveraine"), routes=http_routes(routers))

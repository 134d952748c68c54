"""Builds the FastAPI application from the routes and the middleware."""

import warnings
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from pydantic.warnings import UnsupportedFieldAttributeWarning

from souveraine_gateway.api import ROUTERS
from souveraine_gateway.http.access import AccessMiddleware
from souveraine_gateway.http.bodies import BodyLimits
from souveraine_gateway.http.change_notes import ChangeNotesMiddleware
from souveraine_gateway.http.cut_off import CutOffMiddleware
from souveraine_gateway.http.errors import add_error_handlers
from souveraine_gateway.http.openai_errors import OpenAIErrorMiddleware
from souveraine_gateway.http.routing import openapi_document
from souveraine_gateway.http.telemetry import TelemetryMiddleware
from souveraine_gateway.streams.changes import Changes
from souveraine_gateway.usecases.context import Gateway


def create_app(gateway: Gateway) -> FastAPI:
    # FastAPI hides this false alarm around its own validators, but deferred ones are built later.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    # No /docs: its page loads scripts from another host.
    app = FastAPI(
        version=version("souveraine"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.gateway = gateway
    app.state.body_limits = BodyLimits(gateway.settings.limits)
    app.state.changes = Changes(gateway)
    # Not `include_router`, which would build them.
    app.router.routes += [route for router in ROUTERS for route in router.routes]
    app.openapi = cache(lambda: openapi_document(ROUTERS))  # type: ignore[method-assign]
    add_error_handlers(app)
    app.add_middleware(ChangeNotesMiddleware, bus=gateway.bus)
    app.add_middleware(AccessMiddleware, gateway=gateway)
    app.add_middleware(CutOffMiddleware, stopping=gateway.stopping)
    app.add_middleware(OpenAIErrorMiddleware)
    if origins := gateway.settings.server.cors_origins:
        # Outside the access check: a preflight carries no key, and a page must be able to read a refusal.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
    app.add_middleware(TelemetryMiddleware)
    return app

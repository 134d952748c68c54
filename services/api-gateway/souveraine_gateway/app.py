"""Builds the FastAPI application from the routes and the middleware."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from souveraine_gateway.api import ROUTERS
from souveraine_gateway.api.app_server.routes import socket_router
from souveraine_gateway.http.access import AccessMiddleware
from souveraine_gateway.http.bodies import BodyLimits
from souveraine_gateway.http.change_notes import ChangeNotesMiddleware
from souveraine_gateway.http.errors import add_error_handlers
from souveraine_gateway.http.key_limits import check_key_limits
from souveraine_gateway.http.openai_errors import OpenAIErrorMiddleware
from souveraine_gateway.http.telemetry import TelemetryMiddleware
from souveraine_gateway.streams.changes import Changes
from souveraine_gateway.usecases.context import Gateway


def create_app(gateway: Gateway) -> FastAPI:
    # No /docs: its page loads scripts from another host.
    app = FastAPI(
        title="Souveraine",
        version=version("souveraine"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        dependencies=[Depends(check_key_limits)],
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.gateway = gateway
    app.state.body_limits = BodyLimits(gateway.settings.limits)
    app.state.changes = Changes(gateway)
    for router in ROUTERS:
        app.include_router(router)
    app.include_router(socket_router)
    add_error_handlers(app)
    app.add_middleware(ChangeNotesMiddleware, bus=gateway.bus)
    app.add_middleware(AccessMiddleware, gateway=gateway)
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

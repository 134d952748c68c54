"""Puts the routes behind the door."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from souveraine_gateway.bodies import BodyLimits
from souveraine_gateway.context import Gateway
from souveraine_gateway.door import Door
from souveraine_gateway.failures import add_failure_handlers
from souveraine_gateway.observing import Observing
from souveraine_gateway.openai.errors import OpenAIErrors
from souveraine_gateway.routes import ROUTERS


def create_app(gateway: Gateway) -> FastAPI:
    # No /docs: its page loads scripts from another host.
    app = FastAPI(
        title="Souveraine",
        version=version("souveraine"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.gateway = gateway
    app.state.body_limits = BodyLimits(gateway.settings.limits)
    for router in ROUTERS:
        app.include_router(router)
    add_failure_handlers(app)
    app.add_middleware(Door, gateway=gateway)
    app.add_middleware(OpenAIErrors)
    if origins := gateway.settings.server.cors_origins:
        # Outside the door: a preflight carries no key, and a page must be able to read a refusal.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
    app.add_middleware(Observing)
    return app

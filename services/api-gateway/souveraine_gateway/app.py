"""Puts the routes behind the door."""

from importlib.metadata import version

from fastapi import FastAPI

from souveraine_gateway.context import Gateway
from souveraine_gateway.door import Door
from souveraine_gateway.failures import add_failure_handlers
from souveraine_gateway.routes import ROUTERS


def create_app(gateway: Gateway) -> FastAPI:
    # No /docs: its page loads scripts from another host.
    app = FastAPI(
        title="Souveraine",
        version=version("souveraine"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.gateway = gateway
    for router in ROUTERS:
        app.include_router(router)
    add_failure_handlers(app)
    app.add_middleware(Door, gateway=gateway)
    return app

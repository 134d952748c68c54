"""The health check."""

from fastapi import Request

from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.health import require_ready

router = new_router("health")

LETTA_VERSION = "0.16.8"
"""The last Letta server, whose API this is. Clients warn about lower numbers."""


@router.get("/health")
async def health(request: Request) -> Json:
    """200 once a turn can be served."""

    await require_ready(request.app.state.gateway)
    return {"status": "ok", "version": LETTA_VERSION, "souveraine_version": request.app.version}

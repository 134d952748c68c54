import asyncio

from fastapi import Request

from souveraine.errors import Unavailable
from souveraine.store.account import users
from souveraine_gateway.context import Gateway, new_router
from souveraine_gateway.wire.common import Json

router = new_router("health")

LETTA_VERSION = "0.16.8"
"""The last Letta server, whose API this is. Clients warn about lower numbers."""
_PATIENCE_SECONDS = 1.0


@router.get("/health")
async def health(request: Request) -> Json:
    """200 once a turn can be served."""
    gateway: Gateway = request.app.state.gateway
    missing, worker_answers, _ = await asyncio.gather(
        gateway.peers.unreachable(_PATIENCE_SECONDS),
        gateway.bus.worker_answers("turn", _PATIENCE_SECONDS),
        gateway.store.read(users.any_key_created),
    )
    if not worker_answers:
        missing.append("a turn worker")
    if missing:
        raise Unavailable(f"waiting for {', '.join(missing)}")
    return {"status": "ok", "version": LETTA_VERSION, "souveraine_version": request.app.version}

"""Whether this gateway can serve a turn."""

import asyncio

from souveraine.errors import Unavailable
from souveraine.local.starter_link import PREPARING
from souveraine.store.account import users
from souveraine.v1.bifrost_pb2 import StarterRequest
from souveraine_gateway.usecases.context import Gateway

_TIMEOUT_SECONDS = 1.0


async def require_ready(gateway: Gateway) -> None:
    """Raises `Unavailable`, naming the parts that do not answer."""
    missing, ping_worker, _ = await asyncio.gather(
        gateway.peers.unreachable(_TIMEOUT_SECONDS),
        gateway.bus.ping_worker("turn", _TIMEOUT_SECONDS),
        gateway.store.read(users.any_key_created),
    )
    if not ping_worker:
        missing.append("a turn worker")
    if missing:
        raise Unavailable(f"waiting for {', '.join(missing)}")
    starter = await gateway.peers.bifrost.DescribeStarter(StarterRequest(), timeout=_TIMEOUT_SECONDS * 5)
    if starter.stage in PREPARING:
        raise Unavailable(f"waiting for the starter model, which is {starter.stage}")

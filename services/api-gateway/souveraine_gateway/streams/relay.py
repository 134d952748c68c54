"""Relays frames between gateways through Redis. It may drop or reorder them."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Collection, Iterable

from souveraine.runtime.optional_imports import without
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1.events_pb2 import Frame

with without("opentelemetry.sdk.metrics"):  # For the client's own metrics, which are off.
    from redis import RedisError
    from redis.asyncio import Redis
    from redis.asyncio.client import PubSub
    from redis.asyncio.retry import Retry
    from redis.backoff import NoBackoff

log = logging.getLogger(__name__)

_CHANNEL = "souveraine:frames:"
_MARK_BYTES = 8
_REDIS_SECONDS = 2


class Relay:
    def __init__(self, cluster: ClusterSettings) -> None:
        self._redis = Redis.from_url(
            cluster.redis_url,
            password=cluster.read_secret("redis"),
            retry=Retry(NoBackoff(), 0),
            socket_timeout=None,
            socket_connect_timeout=_REDIS_SECONDS,
            socket_keepalive=True,
        )
        # A pipeline and the pool would cost more than the sending.
        self._outgoing = self._redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        self._pubsub: PubSub | None = None
        self._mark = os.urandom(_MARK_BYTES)
        """Leads what this gateway publishes, so that it knows its own frames when they come back."""

    async def close(self) -> None:
        await self._outgoing.disconnect(nowait=True)
        await self._redis.aclose()

    async def publish(self, frames: Iterable[Frame]) -> None:
        """Sends the frames to the other gateways. Only one task may call it at a time."""
        commands = [("PUBLISH", _CHANNEL + f.agent_id, self._mark + f.SerializeToString()) for f in frames]
        try:
            async with asyncio.timeout(_REDIS_SECONDS):
                await self._outgoing.send_packed_command(self._outgoing.pack_commands(commands))
                for _ in commands:
                    await self._outgoing.read_response()
        except (RedisError, OSError):
            await self._outgoing.disconnect(nowait=True)

    async def receive(self, agent_ids: Collection[str], deliver: Callable[[Frame], None]) -> None:
        """Hands on the other gateways' frames for these agents, until the connection breaks."""
        try:
            async with self._redis.pubsub(ignore_subscribe_messages=True) as pubsub:
                await pubsub.subscribe(_CHANNEL)
                self._pubsub = pubsub
                await pubsub.subscribe(_CHANNEL, *(_CHANNEL + agent_id for agent_id in agent_ids))
                async for message in pubsub.listen():
                    if not (data := message["data"]).startswith(self._mark):
                        deliver(Frame.FromString(data[_MARK_BYTES:]))
        except (RedisError, OSError) as error:
            if self._pubsub:
                log.warning("lost Redis; streams poll JetStream meanwhile", extra={"reason": str(error)})
        finally:
            self._pubsub = None

    async def join(self, agent_id: str) -> None:
        if self._pubsub:
            with contextlib.suppress(RedisError, OSError):
                await self._pubsub.subscribe(_CHANNEL + agent_id)

    async def leave(self, agent_ids: Collection[str]) -> None:
        if agent_ids and self._pubsub:
            with contextlib.suppress(RedisError, OSError):
                await self._pubsub.unsubscribe(*(_CHANNEL + agent_id for agent_id in agent_ids))

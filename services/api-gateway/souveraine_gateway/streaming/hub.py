"""Carries frames from JetStream through Redis to the gateways whose clients want them.

Redis may drop or reorder frames, so nothing here promises delivery; a follower mends its own gaps.
"""

import asyncio
import contextlib
import logging
from collections import deque
from weakref import WeakKeyDictionary, WeakSet

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from souveraine.backend import Backend
from souveraine.service import Tasks, repeat
from souveraine.store import activity
from souveraine.v1.events_pb2 import Frame

log = logging.getLogger(__name__)

_CHANNEL = "souveraine:frames:"
_BACKLOG = 1000
_LINGER_SECONDS = 60
_REDIS_SECONDS = 2
_CHECK_SECONDS = 2


class Listener:
    """The frames of one agent that a client has yet to take. A slow client loses the oldest."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque(maxlen=_BACKLOG)
        self._arrived = asyncio.Event()

    def put(self, frame: Frame) -> None:
        self._frames.append(frame)
        self._arrived.set()

    async def take(self, timeout: float | None) -> list[Frame]:
        """All that wait, as soon as there are any. Empty after `timeout`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._arrived.wait()
        frames = list(self._frames)
        self._frames.clear()
        self._arrived.clear()
        return frames


class Hub:
    def __init__(self, backend: Backend) -> None:
        cluster = backend.settings.cluster
        self._bus = backend.bus
        self._store = backend.store
        self._redis = Redis.from_url(
            cluster.redis_url,
            password=cluster.read_secret(),
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=_REDIS_SECONDS,
            socket_keepalive=True,
        )
        self._pubsub: PubSub | None = None
        # Held weakly, so that a response that never starts leaves nothing behind.
        self._listeners: dict[str, WeakSet[Listener]] = {}
        self._watchers: WeakKeyDictionary[Listener, str] = WeakKeyDictionary()
        self._counters: dict[str, int] = {}
        self._to_relay = Listener()
        self._tasks = Tasks()

    async def __aenter__(self) -> "Hub":
        self._tasks.start(repeat(0.2, self._receive))
        self._tasks.start(repeat(0, self._relay))
        self._tasks.start(repeat(_LINGER_SECONDS, self._leave_idle_channels))
        self._tasks.start(repeat(_CHECK_SECONDS, self._check_watched))
        await self._bus.on_frame(self._from_bus)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.__aexit__()
        await self._redis.aclose()

    async def listen(self, agent_id: str) -> Listener:
        listener, is_new = Listener(), agent_id not in self._listeners
        self._listeners.setdefault(agent_id, WeakSet()).add(listener)
        if is_new and self._pubsub:
            with contextlib.suppress(RedisError, OSError):
                await self._pubsub.subscribe(_CHANNEL + agent_id)
        return listener

    async def watch(self, agent_id: str) -> Listener:
        """Also gets an empty frame soon after the agent has stored anything, whatever Redis drops."""
        listener = await self.listen(agent_id)
        self._watchers[listener] = agent_id
        return listener

    async def _check_watched(self) -> None:
        """One query serves all the watchers of this process."""
        watched = set(self._watchers.values())
        counters = await self._store.read(activity.counters, watched) if watched else {}
        changed = {one for one in watched if counters.get(one) != self._counters.get(one, -1)}
        self._counters = counters
        if changed:
            for listener, agent_id in self._watchers.items():
                if agent_id in changed:
                    listener.put(Frame())

    async def _from_bus(self, frame: Frame) -> None:
        self._to_relay.put(frame)

    async def _relay(self) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for frame in await self._to_relay.take(None):
            pipeline.publish(_CHANNEL + frame.agent_id, frame.SerializeToString())
        with contextlib.suppress(RedisError, OSError):
            async with asyncio.timeout(_REDIS_SECONDS):
                await pipeline.execute()

    async def _receive(self) -> None:
        try:
            async with self._redis.pubsub(ignore_subscribe_messages=True) as pubsub:
                await pubsub.subscribe(_CHANNEL)
                self._pubsub = pubsub
                await pubsub.subscribe(_CHANNEL, *(_CHANNEL + agent_id for agent_id in self._listeners))
                async for message in pubsub.listen():
                    frame = Frame.FromString(message["data"])
                    for listener in self._listeners.get(frame.agent_id, ()):
                        listener.put(frame)
        except (RedisError, OSError) as error:
            if self._pubsub:
                log.warning("lost Redis; streams poll JetStream meanwhile", extra={"reason": str(error)})
        finally:
            self._pubsub = None

    async def _leave_idle_channels(self) -> None:
        idle = [agent_id for agent_id, listeners in self._listeners.items() if not listeners]
        for agent_id in idle:
            del self._listeners[agent_id]
        if idle and self._pubsub:
            with contextlib.suppress(RedisError, OSError):
                await self._pubsub.unsubscribe(*(_CHANNEL + agent_id for agent_id in idle))

"""Carries frames from JetStream to this gateway's clients, and through the relay to the other gateways'.

Frames may be lost or reordered on the way; a follower mends its own gaps.
"""

import asyncio
import contextlib
from collections import deque
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

from souveraine.core.backend import Backend
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.store.conversation import activity
from souveraine.v1.events_pb2 import Frame
from souveraine_gateway.streams.relay import Relay

_BACKLOG = 1000
_LINGER_SECONDS = 60
_CHECK_SECONDS = 2
_NEWS_SECONDS = 0.05


class Listener:
    """The frames of one agent that a client has yet to take. A slow client loses the oldest."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque(maxlen=_BACKLOG)
        self._arrived = asyncio.Event()

    def put(self, frame: Frame) -> None:
        self._frames.append(frame)
        self._arrived.set()

    async def take(self, timeout: float | None) -> list[Frame]:
        """Takes all waiting frames, as soon as there are any. Empty after `timeout`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._arrived.wait()
        frames = list(self._frames)
        self._frames.clear()
        self._arrived.clear()
        return frames


class Hub:
    """Hands each agent's frames to its listeners in this process."""

    def __init__(self, backend: Backend) -> None:
        self._bus = backend.bus
        self._store = backend.store
        self._relay = Relay(backend.settings.cluster)
        # Held weakly, so that a response that never starts leaves nothing behind.
        self._listeners: dict[str, WeakSet[Listener]] = {}
        self._watchers: WeakKeyDictionary[Listener, str] = WeakKeyDictionary()
        self._counters: dict[str, int] = {}
        self._news: dict[str, asyncio.TimerHandle] = {}
        self._to_relay = Listener()
        self._tasks = TaskSet()

    async def __aenter__(self) -> "Hub":
        self._tasks.start(run_periodically(0.2, partial(self._relay.receive, self._listeners, self._deliver)))
        self._tasks.start(run_periodically(0, self._publish))
        self._tasks.start(run_periodically(_LINGER_SECONDS, self._leave_idle_channels))
        self._tasks.start(run_periodically(_CHECK_SECONDS, self._check_watched))
        await self._bus.on_frame(self._from_bus)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.__aexit__()
        await self._relay.close()

    async def listen(self, agent_id: str) -> Listener:
        listener, is_new = Listener(), agent_id not in self._listeners
        self._listeners.setdefault(agent_id, WeakSet()).add(listener)
        if is_new:
            await self._relay.join(agent_id)
        return listener

    async def watch(self, agent_id: str) -> Listener:
        """As `listen`, with an empty frame soon after the agent stores anything, whatever Redis drops."""
        listener = await self.listen(agent_id)
        self._watchers[listener] = agent_id
        return listener

    async def _check_watched(self) -> None:
        """Wakes the watchers of agents that have stored something. One query serves them all."""
        watched = set(self._watchers.values())
        counters = await self._store.read(activity.counters, watched) if watched else {}
        changed = {one for one in watched if counters.get(one) != self._counters.get(one, -1)}
        self._counters = counters
        if changed:
            for listener, agent_id in self._watchers.items():
                if agent_id in changed:
                    listener.put(Frame())

    def announce_news(self, agent_id: str) -> None:
        """Has the agent's watchers look at the store, unless a run's first frame does that in a moment."""
        if agent_id not in self._news:
            self._news[agent_id] = asyncio.get_running_loop().call_later(
                _NEWS_SECONDS, self._broadcast_news, agent_id
            )

    def _broadcast_news(self, agent_id: str) -> None:
        del self._news[agent_id]
        self._broadcast(Frame(agent_id=agent_id))

    async def _from_bus(self, frame: Frame) -> None:
        if frame.number == 1 and (news := self._news.pop(frame.agent_id, None)):
            news.cancel()
        self._broadcast(frame)

    def _broadcast(self, frame: Frame) -> None:
        """Delivers to this gateway's listeners at once, and to the others' through Redis."""
        self._deliver(frame)
        self._to_relay.put(frame)

    def _deliver(self, frame: Frame) -> None:
        for listener in self._listeners.get(frame.agent_id, ()):
            listener.put(frame)

    async def _publish(self) -> None:
        await self._relay.publish(await self._to_relay.take(None))

    async def _leave_idle_channels(self) -> None:
        idle = [agent_id for agent_id, listeners in self._listeners.items() if not listeners]
        for agent_id in idle:
            del self._listeners[agent_id]
        await self._relay.leave(idle)

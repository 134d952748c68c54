"""`SessionPool` keeps a turn worker's MCP sessions: one for each agent and server."""

import asyncio
import contextlib
import importlib
import time
import uuid
import weakref
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.errors import OverLimit, Unavailable
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.store.agent import mcp_sessions
from souveraine.store.agent.mcp_config import McpConfig, McpServer
from souveraine.store.agent.mcp_sessions import Holder
from souveraine_consciousness.common.mcp_client.outcomes import SessionExpired
from souveraine_consciousness.common.sandbox import Sandbox

if TYPE_CHECKING:
    from souveraine_consciousness.common.mcp_client.session import Session

T = TypeVar("T")

_SWEEP_SECONDS = 1
_RECONFIGURED = "the server's settings changed"
_RULES_CHANGED = "the constitution, or a file that it protects, changed"


@dataclass(frozen=True)
class Target:
    """A server as one agent reaches it, or with no agent, as its user does."""

    server: McpServer
    config: McpConfig
    holder: Holder = field(default_factory=Holder)
    box: Sandbox = field(default_factory=Sandbox)
    still_permitted: Callable[[Connection], bool] | None = None

    @property
    def key(self) -> str:
        return self.holder.key(self.server.id)


@dataclass(eq=False)
class _Kept:
    target: Target
    session: "Session"
    id: str = ""
    """What the store knows it by, once it is open."""
    calls: int = 0
    used_at: float = field(default_factory=time.monotonic)
    predecessor_ended: str | None = None
    """Why the session before it ended, until a caller has been told."""


async def load_sdk() -> None:
    # In a thread, since the first import takes long enough to stall other turns.
    await asyncio.to_thread(importlib.import_module, f"{__package__}.session")


async def new_session(backend: Backend, target: Target) -> "Session":
    await load_sdk()
    from souveraine_consciousness.common.mcp_client.session import Session

    return Session(backend, target.server, target.config, target.box)


class SessionPool:
    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._locks = weakref.WeakValueDictionary[str, asyncio.Lock]()
        self._closing = TaskSet()

    async def run(self, backend: Backend) -> None:
        """Ends the sessions that are idle or outdated, and all of them when it is cancelled."""
        async with self._closing:
            try:
                await run_periodically(_SWEEP_SECONDS, partial(self._sweep, backend))
            finally:
                await asyncio.gather(
                    *(
                        self._end(backend, kept, "its turn worker stopped")
                        for kept in list(self._kept.values())
                    )
                )

    async def ask(
        self,
        backend: Backend,
        target: Target,
        question: Callable[["Session"], Awaitable[T]],
        tell_of_loss: Callable[[str], object] | None = None,
    ) -> T:
        """Asks in the target's session. `tell_of_loss` gets the reason if an earlier one's state is gone."""

        async def attempt() -> T:
            async with self._use(backend, target) as kept:
                try:
                    return await question(kept.session)
                finally:
                    task = asyncio.current_task()
                    if tell_of_loss and kept.predecessor_ended and not (task and task.cancelling()):
                        tell_of_loss(kept.predecessor_ended)
                        kept.predecessor_ended = None

        try:
            return await attempt()
        except SessionExpired:
            return await attempt()

    @contextlib.asynccontextmanager
    async def _use(self, backend: Backend, target: Target) -> AsyncIterator[_Kept]:
        with contextlib.ExitStack() as using:
            async with self._locks.setdefault(target.key, asyncio.Lock()):
                if kept := self._kept.get(target.key):
                    using.enter_context(_in_use(kept))
                    if reason := await _unfit(backend, kept, target):
                        await asyncio.shield(self._end(backend, kept, reason))
                if not (kept := self._kept.get(target.key)):
                    kept = _Kept(target, await new_session(backend, target))
                    using.enter_context(_in_use(kept))
                    await self._open(backend, kept)
            yield kept

    async def _open(self, backend: Backend, kept: _Kept) -> None:
        target, session_id = kept.target, uuid.uuid4().hex
        self._make_room(backend)
        self._kept[target.key] = kept
        try:
            await kept.session.open()
            ended = await backend.store.write(
                mcp_sessions.begin, target.server, target.holder, session_id, backend.bus.process_id
            )
        except BaseException:
            self._end(backend, kept, "it did not open")
            raise
        kept.id, kept.predecessor_ended = session_id, ended if kept.session.holds_state else None

    def _make_room(self, backend: Backend) -> None:
        """The user with the most sessions loses one first, so that one user cannot push out the others."""
        most = backend.settings.tools.mcp_max_sessions
        if len(self._kept) < most:
            return
        held = Counter(kept.target.server.user_id for kept in self._kept.values())
        if not (idle := [kept for kept in self._kept.values() if not kept.calls]):
            raise OverLimit(f"all {most} MCP sessions are busy (tools.mcp_max_sessions); try again")
        oldest = min(idle, key=lambda kept: (-held[kept.target.server.user_id], kept.used_at))
        self._end(backend, oldest, "its place was needed (tools.mcp_max_sessions)")

    def _end(self, backend: Backend, kept: _Kept, reason: str) -> asyncio.Task[None]:
        async def close() -> None:
            try:
                with contextlib.suppress(Unavailable):
                    await backend.store.write(mcp_sessions.end, kept.target.key, kept.id, reason)
            finally:
                await kept.session.close(reason)

        if self._kept.get(kept.target.key) is kept:
            del self._kept[kept.target.key]
        return self._closing.start(close())

    async def _sweep(self, backend: Backend) -> None:
        idle_seconds = backend.settings.tools.mcp_idle_seconds
        for kept in [kept for kept in self._kept.values() if kept.id]:
            reason = await _outdated(backend, kept, own_calls=0)
            if not reason and not kept.calls and time.monotonic() > kept.used_at + idle_seconds:
                reason = f"it was not used for {idle_seconds:g} s"
            if reason:
                self._end(backend, kept, reason)


@contextlib.contextmanager
def _in_use(kept: _Kept) -> Iterator[None]:
    kept.calls += 1
    try:
        yield
    finally:
        kept.calls -= 1
        kept.used_at = time.monotonic()


async def _unfit(backend: Backend, kept: _Kept, target: Target) -> str | None:
    """Why a session cannot serve the call that is about to be made."""
    if kept.target.config != target.config:
        return _RECONFIGURED
    if kept.target.box.mounts != target.box.mounts:
        return _RULES_CHANGED
    if reason := await _outdated(backend, kept, own_calls=1):
        return reason
    # A server may well be silent while it works on another call.
    if kept.session.in_doubt and kept.calls == 1 and not await kept.session.responds():
        return kept.session.ended or "the server stopped answering"
    return None


async def _outdated(backend: Backend, kept: _Kept, *, own_calls: int) -> str | None:
    record = await backend.store.read(mcp_sessions.find, kept.target.key)
    if record is None:
        return "what it belonged to was deleted"
    if record.sealed_config != kept.target.server.sealed_config:
        return _RECONFIGURED
    if kept.target.still_permitted and not await backend.store.read(kept.target.still_permitted):
        return _RULES_CHANGED
    if record.session_id == kept.id and record.ended_because:
        return record.ended_because
    if kept.session.ended:
        return kept.session.ended.partition("\n")[0]
    # The other reasons can wait for the calls that are under way.
    if kept.calls > own_calls:
        return None
    if kept.session.cannot_write:
        return "the workspace was full when it began"
    return None if record.session_id == kept.id else mcp_sessions.MOVED


SESSIONS = SessionPool()

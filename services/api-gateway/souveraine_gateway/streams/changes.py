"""Tells those who watch that something of their user's has changed, without saying what."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass, field

from nats.aio.subscription import Subscription

from souveraine.core.backend import Backend
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import owners_of

EVERYONE = "everyone"
"""Noted in place of an id for a change to the models, rules or caps, which all users share."""
_REST_SECONDS = 0.2
_OTHERS_SECONDS = 1.5
_SILENCE_SECONDS = 60


@dataclass
class Hint:
    agent_ids: set[str] = field(default_factory=set)
    account: bool = False
    """Anything of the user's may have changed."""
    server: bool = False
    """Only for operators: something of another user's has."""


@dataclass(eq=False)
class _Watcher:
    caller: Caller
    hint: Hint = field(default_factory=Hint)
    due: asyncio.Event = field(default_factory=asyncio.Event)


class Changes:
    """Listens to the bus only while someone watches at this gateway."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._watchers: set[_Watcher] = set()
        self._subscription: Subscription | None = None
        self._subscribing = asyncio.Lock()

    async def watch(self, caller: Caller) -> AsyncGenerator[Hint, None]:
        watcher = _Watcher(caller)
        self._watchers.add(watcher)
        try:
            async with self._subscribing:
                self._subscription = self._subscription or await self._backend.bus.on_changes(self._changed)
            yield Hint(account=True)
            while True:
                try:
                    async with asyncio.timeout(_SILENCE_SECONDS):
                        await watcher.due.wait()
                except TimeoutError:
                    # The bus may drop a note, and the passing of time sends none.
                    watcher.hint.account = True
                hint, watcher.hint = watcher.hint, Hint()
                watcher.due.clear()
                if hint != Hint():
                    yield hint
                await asyncio.sleep(_REST_SECONDS)
        finally:
            self._watchers.discard(watcher)

    async def _changed(self, ids: Collection[str]) -> None:
        if not self._watchers and (idle := self._subscription):
            self._subscription = None
            with contextlib.suppress(Exception):
                await idle.unsubscribe()
            return
        owners = await self._backend.store.read_small(owners_of, ids)
        for watcher in self._watchers:
            user_id, hint = watcher.caller.user_id, watcher.hint
            own = {agent_id for agent_id, owner in owners.items() if owner == user_id}
            hint.agent_ids |= own
            hint.account |= user_id in ids or EVERYONE in ids
            if own or hint.account:
                watcher.due.set()
            elif watcher.caller.operator and not hint.server:
                hint.server = True
                asyncio.get_running_loop().call_later(_OTHERS_SECONDS, watcher.due.set)

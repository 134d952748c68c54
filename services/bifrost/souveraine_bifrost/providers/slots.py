"""Limits a provider's concurrent calls. A waiting user takes the slot of a background call."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

PAUSE_SECONDS = 0.25
"""How long a slot stays free after a user's call: the turn's next step often follows at once."""


@dataclass(eq=False)
class _Claim:
    interrupt: asyncio.Timeout | None = None
    """A background call's scope, which is made to expire to take the slot back."""
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    leaving: bool = False


class Slots:
    def __init__(self, limit: Callable[[], int | None]) -> None:
        """`limit` is asked each time, since a provider may be recognised late. None is no limit."""
        self._limit = limit
        self._holders: list[_Claim] = []
        self._users: deque[_Claim] = deque()
        self._background: deque[_Claim] = deque()
        self._pauses = 0

    @asynccontextmanager
    async def for_user(self) -> AsyncIterator[None]:
        claim = _Claim()
        self._users.append(claim)
        try:
            self._assign()
            await claim.granted.wait()
            yield
        finally:
            if claim.granted.is_set() and self._limit():
                self._pauses += 1
                asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._end_pause)
            self._withdraw(claim, self._users)

    async def in_background(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` in a slot, and again from the start whenever a user takes the slot from it."""
        enqueue = self._background.append
        while True:
            scope = asyncio.timeout(None)
            claim = _Claim(scope)
            try:
                async with scope:
                    enqueue(claim)
                    try:
                        self._assign()
                        await claim.granted.wait()
                        return await work()
                    finally:
                        self._withdraw(claim, self._background)
            except TimeoutError:
                if not scope.expired():
                    raise
            enqueue = self._background.appendleft

    def _withdraw(self, claim: _Claim, queue: deque[_Claim]) -> None:
        (self._holders if claim.granted.is_set() else queue).remove(claim)
        self._assign()

    def _end_pause(self) -> None:
        self._pauses -= 1
        self._assign()

    def _assign(self) -> None:
        limit = self._limit()
        for queue, kept_free in ((self._users, 0), (self._background, min(self._pauses, 1))):
            while queue and (limit is None or len(self._holders) + kept_free < limit):
                self._holders.append(claim := queue.popleft())
                claim.granted.set()
        wanted = len(self._users) - sum(claim.leaving for claim in self._holders) if self._users else 0
        # The newest goes first, having the least work to lose.
        for claim in reversed(self._holders):
            if wanted <= 0:
                break
            if claim.interrupt and not claim.leaving:
                claim.leaving = True
                claim.interrupt.reschedule(0)
                wanted -= 1

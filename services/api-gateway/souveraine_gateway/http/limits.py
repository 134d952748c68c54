"""Limits on one caller's rate of requests, and on what one user holds at once."""

import math
from collections import Counter
from collections.abc import MutableMapping

from cachetools import LRUCache

from souveraine_gateway.http.errors import Throttled

_REMEMBERED = 10_000


class RateLimiter:
    """A token bucket for each name, kept as the moment at which it will be full again."""

    def __init__(self, per_second: float, burst_seconds: float, refusal: str) -> None:
        self._interval = 1 / per_second
        self._slack = max(0, burst_seconds - self._interval)
        self._refusal = refusal
        self._full_at: MutableMapping[str, float] = LRUCache(_REMEMBERED)

    def wait(self, name: str, now: float) -> float:
        """Counts a request and gives 0, or gives the seconds until there is room for one."""
        full_at = max(self._full_at.get(name, now), now)
        if (early := full_at - now - self._slack) > 0:
            return early
        self._full_at[name] = full_at + self._interval
        return 0

    def spend(self, name: str, now: float) -> None:
        if seconds := self.wait(name, now):
            raise Throttled(self._refusal, math.ceil(seconds))


class Quota:
    """Limits how much of something each user holds at once, such as open streams or bytes of bodies."""

    def __init__(self, most: int, refusal: str) -> None:
        self._most = most
        self._refusal = refusal
        self._held: Counter[str] = Counter()

    def take(self, user_id: str, amount: int) -> None:
        if self._held[user_id] + amount > self._most:
            raise Throttled(self._refusal, 1)
        self._held[user_id] += amount

    def give_back(self, user_id: str, amount: int) -> None:
        self._held[user_id] -= amount

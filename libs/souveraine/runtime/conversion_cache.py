"""`ConversionCache`: what was last made of each message of a long conversation.

A result is found only by its message's bytes. So nothing is ever invalidated: whoever changed or removed a
message, its old result is not found again.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")

_SECONDS = 900


class ConversionCache(Generic[T]):
    def __init__(self, most_bytes: int, *, copies: int, overhead: int) -> None:
        """A kept message is taken to weigh `copies` times its bytes, and `overhead` besides."""
        self._copies, self._overhead = copies, overhead
        self._kept: TTLCache[Hashable, tuple[dict[bytes, T], int]] = TTLCache(
            most_bytes, _SECONDS, getsizeof=lambda kept: kept[1]
        )

    def converted(self, key: Hashable, bodies: Sequence[bytes], convert: Callable[[bytes], T]) -> list[T]:
        """The result for each body. They replace those that were kept under `key`, if they fit."""
        earlier, _ = self._kept.pop(key, ({}, 0))
        results = [earlier.get(body) or convert(body) for body in bodies]
        size = self._copies * sum(map(len, bodies)) + self._overhead * (len(bodies) + 1)
        if size <= self._kept.maxsize:
            self._kept[key] = dict(zip(bodies, results, strict=True)), size
        return results

    def size_of(self, key: Hashable) -> int:
        """Zero if nothing is kept."""
        return self._kept.get(key, ({}, 0))[1]

    def drop(self, key: Hashable) -> None:
        self._kept.pop(key, None)

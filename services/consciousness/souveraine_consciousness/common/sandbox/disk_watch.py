"""Holds a sandbox to its workspace's size limit, which the kernel cannot do without quotas."""

import asyncio
import time
from pathlib import Path

from souveraine.core.workspace.size import MAX_NESTING, used_bytes
from souveraine.errors import TooLarge
from souveraine.runtime.disk_space import free_bytes

_FASTEST_BYTES_PER_SECOND = 2 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5
_PAUSE_PER_MEASURING = 50


class DiskWatch:
    """Making one measures the workspace, so it blocks. One that is over its limit may shrink or stay."""

    def __init__(self, root: Path, limit_mb: int) -> None:
        self._root, self._limit_mb = root, limit_mb
        self._measure()
        self._began_too_deep = self._used is None
        self.is_full = self._used is None or self._used >= limit_mb << 20
        self._most = max(limit_mb << 20, self._used or 0)

    async def until_exceeded(self) -> str:
        """Measures when the whole disk has lost as much as there is room for, and now and then anyway."""
        while True:
            room = 0 if self._used is None else self._most - self._used
            pause = max(room / _FASTEST_BYTES_PER_SECOND, _SHORTEST_PAUSE, self._seconds_to_measure)
            await asyncio.sleep(min(pause, _LONGEST_PAUSE))
            if reason := await asyncio.to_thread(self._excess_if_due, room):
                return reason

    def excess(self) -> str | None:
        """Measures now, and says which limit is exceeded, if any."""
        self._measure()
        if self._used is None:
            return None if self._began_too_deep else f"it nested folders more than {MAX_NESTING} deep"
        if self._used > self._most and not self._began_too_deep:
            return f"it took the workspace past its {self._limit_mb} MB (tools.workspace_mb)"
        return None

    def _excess_if_due(self, room: int) -> str | None:
        is_due = self._free - free_bytes(self._root.parent) > room or time.monotonic() > self._due_at
        return self.excess() if is_due else None

    def _measure(self) -> None:
        began, self._free = time.monotonic(), free_bytes(self._root.parent)
        self._used: int | None
        try:
            self._used = used_bytes(self._root)
        except TooLarge:
            self._used = None
        self._seconds_to_measure = time.monotonic() - began
        self._due_at = began + _LONGEST_PAUSE + min(self._seconds_to_measure * _PAUSE_PER_MEASURING, 30)

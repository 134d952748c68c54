"""How much an MCP server may send."""

import time

MAX_BYTES = 8 << 20
"""Of one message."""
TOO_LARGE = f"it sent more than {MAX_BYTES >> 20} MB in one answer"

_FLOOD_BYTES = 64 << 20
_FLOOD_LINES = 10_000
_FLOOD_SECONDS = 60


class FloodMeter:
    """Measures a stream that stays open. The count starts again with each request and each minute."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._since, self._bytes, self._lines = time.monotonic(), 0, 0

    def count(self, size: int, lines: int = 0) -> str | None:
        """Returns the problem, once there is a flood."""
        if time.monotonic() > self._since + _FLOOD_SECONDS:
            self.reset()
        self._bytes += size
        self._lines += lines
        if self._bytes > _FLOOD_BYTES:
            return f"it sent more than {_FLOOD_BYTES >> 20} MB"
        return f"it sent more than {_FLOOD_LINES} lines" if self._lines > _FLOOD_LINES else None

"""How long to rest after a failure."""

import contextlib
import math
from email.utils import parsedate_to_datetime

LONGEST_ASKED_SECONDS = 86_400


def rest_seconds(failures: int, longest: float, asked: float | None = None) -> float:
    """Doubles from a second up to `longest`. It is never less than the receiver asked for, up to a day."""
    return max(min(2.0 ** min(failures, 30), longest), min(asked or 0, LONGEST_ASKED_SECONDS))


def parse_retry_after(header: str | None, now: float) -> float | None:
    """The seconds that HTTP's `Retry-After` asks for, as a number or as a date."""
    with contextlib.suppress(ValueError):
        return max(0, seconds) if math.isfinite(seconds := float(header or "")) else None
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(header or "").timestamp() - now)
    return None

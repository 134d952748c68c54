"""A channel's quiet hours, written as `22:00-07:00` in the agent's time zone."""

import re
from datetime import datetime, time

from souveraine.domain.times import parse_zone
from souveraine.errors import Invalid

_CLOCK = r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])"
_SPAN = re.compile(f"{_CLOCK} ?[-\N{EN DASH}] ?{_CLOCK}")


def parse_quiet_hours(text: str) -> tuple[time, time]:
    """When they begin and end. Raises `Invalid`."""
    if not (found := _SPAN.fullmatch(text.strip())):
        raise Invalid(f"quiet hours look like 22:00-07:00, not {text[:60]!r}")
    start, end = time(int(found[1]) % 24, int(found[2])), time(int(found[3]) % 24, int(found[4]))
    if start == end:
        raise Invalid("quiet hours must end at another time than they begin")
    return start, end


def is_quiet(quiet_hours: str | None, zone: str, now: float) -> bool:
    if not quiet_hours:
        return False
    start, end = parse_quiet_hours(quiet_hours)
    clock = datetime.fromtimestamp(now, parse_zone(zone)).time()
    return start <= clock < end if start < end else not end <= clock < start

"""Turns a model's local time, zone and rule into a schedule's timing, and a schedule's times into words."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal

from pydantic import BaseModel

from souveraine.domain.recurrence import last_day, rule_text
from souveraine.domain.schedules import Schedule, next_time
from souveraine.domain.times import parse_zone
from souveraine.errors import Invalid

TIMES_STATED = 3

_AT = re.compile(r"(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?([-+/:\w]*)", re.ASCII)
_OFFSET = re.compile(r"[-+]\d\d(:?\d\d)?")
_NO_SUMMER_TIME = ("EST", "MST")
"""These are IANA names too, but of fixed offsets, which is not what people mean by them in summer."""


class Timing(BaseModel):
    """The fields of a `Schedule` that say when it fires."""

    kind: Literal["once", "rrule"]
    schedule: str
    timezone: str


def timing_at(
    at: str, timezone: str, rule: str, agent_zone: str, now: datetime, day: date | None = None
) -> Timing:
    """The timing for a local time, which may end in its zone.

    A time of day alone is on `day`, or else the next one.
    """
    written_day, clock, suffix = _split(at)
    is_offset = bool(_OFFSET.fullmatch(suffix))
    names = {zone_name(each, agent_zone, now) for each in (timezone, "" if is_offset else suffix) if each}
    if len({parse_zone(each or agent_zone) for each in names}) > 1:
        raise Invalid(f"`at` says {suffix} and `timezone` says {timezone}; give the zone only in `timezone`")
    name = max(names, default="")
    zone = parse_zone(name or agent_zone)
    today = now.astimezone(zone).date()
    start = datetime.combine(written_day or day or today, clock, zone)
    # A rule may have more times today. One that counts its times must not count those that are past.
    if not (written_day or day) and start <= now and (not rule or "COUNT" in rule.upper()):
        start += timedelta(days=1)
    # In the hour that repeats when clocks go back, the abbreviation or the offset says which is meant.
    meant = [each for each in (start, start.replace(fold=1)) if _is_called(each, suffix or timezone)]
    if is_offset and not meant:
        raise Invalid(
            f"{zone} is at {start:%z} on that day, not {suffix}; give `at` without an offset, and any other "
            "zone's name in `timezone`"
        )
    return timing_from(meant[0] if meant else start, name, rule)


def names_day(at: str) -> bool:
    return _split(at)[0] is not None


def timing_from(start: datetime, timezone: str, rule: str) -> Timing:
    """`start` is in the schedule's zone. Without a `timezone`, a rule follows the agent's own."""
    if "DTSTART" in rule.upper():
        raise Invalid("give the rule without DTSTART, and its first time in `at`")
    if rule:
        return Timing(kind="rrule", schedule=rule_text(start, rule), timezone=timezone)
    return Timing(kind="once", schedule=start.isoformat(timespec="seconds"), timezone=timezone)


def zone_name(written: str, agent_zone: str, now: datetime) -> str:
    """The IANA name of the zone that is meant, or nothing for the agent's own.

    The agent is told the time with an abbreviation, and will use it for dates in the other season too. So
    either season's abbreviation means its own wall clock.
    """
    name, own = written.strip().upper(), parse_zone(agent_zone)
    seasons = {datetime(now.year, month, 15, tzinfo=own).tzname() for month in range(1, 13)}
    if name in ("UTC", "Z"):
        return "UTC"
    if name == "GMT" and name in seasons and now.astimezone(own).tzname() != name:
        raise Invalid(f"in summer GMT can mean two times; write {own} or UTC")
    if not name or name in seasons:
        return ""
    if name in _NO_SUMMER_TIME:
        raise Invalid(f"{name} can mean several time zones; use a name such as America/New_York")
    return str(parse_zone(written))


def upcoming(schedule: Schedule, after: datetime, agent_zone: str) -> list[datetime]:
    """The schedule's next times: those that are stated, and one more if there is one."""
    times: list[datetime] = []
    while len(times) <= TIMES_STATED and (due := next_time(schedule, after, agent_zone)) and due > after:
        times.append(after := due)
    return times


def times_in_words(schedule: Schedule, times: Sequence[datetime], agent_zone: str) -> str:
    """Such as `Friday 29 March 2030 at 09:00 (Europe/Paris)`, in the schedule's zone."""
    zone = parse_zone(schedule.timezone or agent_zone)
    stated = ", ".join(_in_words(each, zone) for each in times[:TIMES_STATED])
    if len(times) <= TIMES_STATED:
        return f"{stated} ({zone})"
    end = last_day(schedule.schedule, zone) if schedule.kind == "rrule" else None
    return f"{stated} ({zone}), and so on" + (f" until {end.day} {end:%B %Y}" if end else "")


def _in_words(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local:%A} {local.day} {local:%B %Y at %H:%M}"


def _split(at: str) -> tuple[date | None, time, str]:
    with suppress(ValueError):
        if form := _AT.fullmatch(at.strip()):
            day = date.fromisoformat(form[1]) if form[1] else None
            clock = time.fromisoformat("0" * (form[2][1] == ":") + form[2])
            if (not day or 1970 < day.year < 3000) and form[3].upper() not in ("AM", "PM"):
                return day, clock, form[3]
    raise Invalid("`at` is a local time such as 2030-01-31 21:00, and its zone goes in `timezone`")


def _is_called(moment: datetime, name: str) -> bool:
    return name.upper() == moment.tzname() or name.replace(":", "").ljust(5, "0") == f"{moment:%z}"

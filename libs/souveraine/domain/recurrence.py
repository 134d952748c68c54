"""RFC 5545 recurrence rules, such as `DTSTART:20300305T090000 RRULE:FREQ=WEEKLY;INTERVAL=2`.

dateutil expands them. This module bounds its work, since it counts from a rule's start, and searches until
the year 9999 for a time that never comes. A rule's times are those on the wall clock.
"""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import MAXYEAR, UTC, date, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from itertools import islice, pairwise

from dateutil.relativedelta import relativedelta
from dateutil.rrule import rrulestr

from souveraine.errors import Invalid

MAX_COUNT = 1000
MAX_TIMES_OF_DAY = 96
MAX_STEP_YEARS = 5

_EXAMPLE = "DTSTART:20300305T090000 RRULE:FREQ=WEEKLY;BYDAY=TU"
_FORM = re.compile(r"DTSTART:(\d{8}T\d{6})\s+RRULE:((?:[A-Z]+=[-+,\w]+(?:;|$))+)", re.ASCII)
_MINUTES = {
    "MINUTELY": 1,
    "HOURLY": 60,
    "DAILY": 1440,
    "WEEKLY": 10_080,
    "MONTHLY": 44_640,
    "YEARLY": 535_680,
}
"""The longest that one period lasts."""
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}
_DAY_PARTS = {"BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO"}
_COMMON_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYHOUR"}
_ALL_PARTS = _COMMON_PARTS | _DAY_PARTS | {"BYMINUTE", "BYMONTH", "BYSETPOS"}
_PARTS = {"MINUTELY": _COMMON_PARTS, "HOURLY": _COMMON_PARTS | {"BYMINUTE"}}
_YEARS_SEARCHED = 28
_CLOCK_CHANGE = timedelta(hours=3)


@dataclass(frozen=True)
class Rule:
    start: datetime
    frequency: str
    interval: int
    pattern: str
    """The rule without `COUNT` and `UNTIL`, and with the days that it takes from its start spelled out."""
    last: datetime | None = None
    """No time on the wall clock is later."""
    until: datetime | None = None
    """An end that was given in UTC."""


def is_rule(text: str) -> bool:
    """Whether the text is meant as a rule, and not as a cron expression."""
    return "FREQ=" in text.upper()


def rule_text(start: datetime, rule: str) -> str:
    return f"DTSTART:{start:%Y%m%dT%H%M%S} RRULE:{rule.strip().upper().removeprefix('RRULE:')}"


@lru_cache(1024)
def next_occurrence(text: str, zone: tzinfo, after: datetime) -> datetime | None:
    """The first time after `after`, which is in UTC. None once the rule has ended. Raises `Invalid`.

    A time that a change of clocks skips comes as much later, and one that it repeats comes the first time.
    """
    rule, found = _parse(text), []
    for local in _wall_times(rule, after.astimezone(zone).replace(tzinfo=None) - _CLOCK_CHANGE):
        moment = local.replace(tzinfo=zone).astimezone(UTC)
        if moment > after:
            found.append(moment)
            # A skipped time may land after the one that follows it.
            if moment.astimezone(zone).replace(tzinfo=None) == local:
                break
    return min((each for each in found if not rule.until or each <= rule.until), default=None)


def last_day(text: str, zone: tzinfo) -> date | None:
    """The day after which the rule has no time, if it ends."""
    rule = _parse(text)
    end = rule.until.astimezone(zone) if rule.until else rule.last
    return end.date() if end else None


@lru_cache(1024)
def shortest_gap(text: str) -> float | None:
    """The fewest seconds between two of the rule's first times."""
    rule = _parse(text)
    times = islice(_wall_times(rule, rule.start), 2 * MAX_TIMES_OF_DAY)
    return min(((b - a).total_seconds() for a, b in pairwise(times)), default=None)


def _parse(text: str) -> Rule:
    if isinstance(rule := _rule_or_problem(text), str):
        raise Invalid(f"{text!r} is not a usable rule: {rule}")
    return rule


@lru_cache(1024)
def _rule_or_problem(text: str) -> Rule | str:
    try:
        rule, count = _read(text)
        if not (first := list(islice(_wall_times(rule, rule.start), count or 1))):
            return "it never comes"
    except (Invalid, ValueError, ArithmeticError) as error:
        return str(error)
    return replace(rule, last=first[-1]) if count else rule


def _read(text: str) -> tuple[Rule, int]:
    if not (form := _FORM.fullmatch(text.strip().upper())):
        raise Invalid(f"write such as {_EXAMPLE}, and give the zone in `timezone`")
    start = datetime.fromisoformat(form[1])
    pairs = [part.split("=") for part in form[2].rstrip(";").split(";")]
    parts = dict(pairs)
    if len(parts) < len(pairs):
        raise Invalid("a part is given twice")
    if parts.get("BYSECOND") == "0":
        del parts["BYSECOND"]
        start = start.replace(second=0)
    _check(parts, start)
    count, until, frequency = int(parts.pop("COUNT", 0)), parts.pop("UNTIL", ""), parts["FREQ"]
    if frequency in _MONTHS and not _DAY_PARTS & parts.keys():
        parts["BYMONTHDAY"] = str(start.day)
        if frequency == "YEARLY":
            parts.setdefault("BYMONTH", str(start.month))
    rule = Rule(start, frequency, int(parts.get("INTERVAL", 1)), ";".join(map("=".join, parts.items())))
    if until:
        end = datetime.fromisoformat(until + "T235959" * ("T" not in until))
        rule = replace(rule, until=end) if end.tzinfo else replace(rule, last=end)
    return rule, count


def _check(parts: dict[str, str], start: datetime) -> None:
    if (frequency := parts.get("FREQ", "")) not in _MINUTES:
        raise Invalid(f"FREQ is one of {', '.join(_MINUTES)}")
    if other := parts.keys() - _PARTS.get(frequency, _ALL_PARTS):
        raise Invalid(f"{min(other)} is not supported with FREQ={frequency}")
    if not 1970 <= start.year < 3000:
        raise Invalid("it must start between the years 1970 and 2999")
    if not 0 < int(parts.get("INTERVAL", 1)) * _MINUTES[frequency] <= MAX_STEP_YEARS * _MINUTES["YEARLY"]:
        raise Invalid(f"INTERVAL must be at least 1, and span at most {MAX_STEP_YEARS} years")
    if not 0 < int(parts.get("COUNT", 1)) <= MAX_COUNT:
        raise Invalid(f"COUNT is from 1 to {MAX_COUNT}")
    if {"COUNT", "UNTIL"} <= parts.keys():
        raise Invalid("give COUNT or UNTIL, not both")
    hours, minutes = (parts.get(name, "").count(",") + 1 for name in ("BYHOUR", "BYMINUTE"))
    if hours * minutes > MAX_TIMES_OF_DAY:
        raise Invalid(f"BYHOUR and BYMINUTE may name {MAX_TIMES_OF_DAY} times of day")


def _wall_times(rule: Rule, since: datetime) -> Iterator[datetime]:
    """The rule's times from `since` on. It has ended if a whole search finds none."""
    since, searched_from = max(since, rule.start), None
    while since != searched_from and since.year < MAXYEAR - 500:
        searched_from = since
        for time in _search(rule, _start_before(rule, since)):
            if rule.last and time > rule.last:
                return
            if time >= since:
                since = time + timedelta(seconds=1)
                yield time


def _start_before(rule: Rule, moment: datetime) -> datetime:
    """A start shortly before the moment, from which the rule gives the same times as from its own."""
    start = rule.start
    if rule.frequency in _MONTHS:
        months = _MONTHS[rule.frequency] * rule.interval
        steps = ((moment.year - start.year) * 12 + moment.month - start.month) // months - 1
        return start + relativedelta(months=months * max(0, steps))
    step = timedelta(minutes=_MINUTES[rule.frequency] * rule.interval)
    return start + step * max(0, (moment - start) // step - 1)


def _search(rule: Rule, start: datetime) -> Iterator[datetime]:
    """Expands the rule in years with the same calendar near 9999, where dateutil gives up soon."""
    shift = _latest_twin(start.year) - start.year
    try:
        for time in rrulestr(rule.pattern, dtstart=start.replace(year=start.year + shift)):
            if time.year - shift >= start.year + _YEARS_SEARCHED:
                return
            yield time.replace(year=time.year - shift)
    except (ValueError, IndexError, OverflowError) as error:
        # dateutil also fails on a week that runs past the last year.
        if f"year {MAXYEAR + 1}" not in str(error):
            raise Invalid("a part has a value that is out of range") from None


@cache
def _latest_twin(year: int) -> int:
    """The last year around which the calendar is as it is around this one, for the length of a search."""

    def kind(of: int) -> tuple[int, bool]:
        return calendar.weekday(of, 1, 1), calendar.isleap(of)

    return next(
        twin
        for twin in range(MAXYEAR - _YEARS_SEARCHED, 0, -1)
        if all(kind(twin + n) == kind(year + n) for n in range(-1, _YEARS_SEARCHED + 1))
    )

"""Parses dates, durations and time zones as people write them in files."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from souveraine.errors import Invalid

MAX_CHARACTERS = 200
MAX_SECONDS = 100 * 365 * 86_400

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?(?![a-z])[, ]*")
_SPAN = re.compile(r"(?<![T:\d])(\d\d?):\d\d(?:-| - )(\d\d?)(?::\d\d)?\s*$")


def parse_zone(name: str) -> tzinfo:
    """Finds an IANA zone by its name in any letter case. Empty means UTC."""
    folded = name.strip().lower().replace(" ", "_")
    if folded in ("", "utc"):
        return UTC
    if folded not in _zone_names():
        raise Invalid(f"there is no time zone {name[:60]!r}; use a name such as Europe/Paris")
    return ZoneInfo(_zone_names()[folded])


@cache
def _zone_names() -> dict[str, str]:
    """The zones by lower-case name, without `localtime`, which differs from machine to machine."""
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def parse_duration(text: str) -> float:
    """Parses a duration such as `5400`, `5,400`, `90 minutes` or `1h30m` into seconds."""
    written = re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", text.strip().lower()).removeprefix("every ")
    written += "s" if re.fullmatch(r"[\d.]+", written) else ""
    if not written or len(written) > MAX_CHARACTERS or _AMOUNT.sub("", written):
        raise Invalid(f"{text[:60]!r} is not a length of time; write seconds, or such as 1h30m or 2 hours")
    # A capital M is also written for months, unless hours or seconds stand beside it.
    if re.search(r"\d ?M(?![A-Za-z])", text) and not re.search(r"\d ?[hs]", written):
        raise Invalid(f"{text[:60]!r} is unclear: for minutes write min, and for months use cron's @monthly")
    if re.search(r"\d ?ms", written):
        raise Invalid(f"{text[:60]!r} is unclear: for minutes write min, and seconds in place of ms")
    seconds = sum(float(amount) * _UNITS[unit[0]] for amount, unit in _AMOUNT.findall(written))
    if not 0 < seconds <= MAX_SECONDS:
        raise Invalid("a length of time must be more than zero and at most 100 years")
    return seconds


def parse_time(text: str, zone: tzinfo) -> datetime:
    """Parses a whole date as files and imports write it, in `zone` unless it has its own."""
    if (span := _SPAN.search(text)) and int(span[2]) >= int(span[1]):
        raise Invalid(f"{text[:60]!r} could be a span or an offset; write one time, such as 2030-01-31 09:00")
    written = re.sub(r"(?i)\b(UTC|GMT)(?=[+-]\d)", "", text.strip())  # dateutil reads UTC+2 as -02:00
    moment = _parse(written, datetime(2000, 1, 1, tzinfo=zone))
    if moment != _parse(written, datetime(2004, 3, 3, tzinfo=zone)):
        raise Invalid(f"{text!r} lacks a day, a month or a year; write such as 2030-01-31 09:00")
    if set(map(parser.parserinfo().weekday, re.findall("[A-Za-z]+", written))) - {None, moment.weekday()}:
        raise Invalid(f"{text!r} names another weekday than its date's, which is {moment:%A}")
    return moment


def parse_timestamp(text: str) -> datetime:
    """Parses a date in a file's record: ISO 8601, Unix time or words. It is UTC unless it has an offset."""
    # Eight digits are a date, as in 20261220.
    if unix := re.fullmatch(r"(\d{9,10})(\d{3}|\.\d+)?", text.strip()):
        return datetime.fromtimestamp(int(unix[1]), UTC)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return parse_time(text, UTC)


def _parse(text: str, default: datetime) -> datetime:
    def written_zone(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name:
            raise Invalid(f"{name} can mean several time zones; write an offset such as +02:00")
        return default.tzinfo

    try:
        if len(text) > MAX_CHARACTERS:
            raise ValueError
        moment = parser.parse(text, default=default, tzinfos=written_zone)
        year_first = re.match(r"\D*\d{4}", text)
        if (
            not year_first
            and moment.date() != parser.parse(text, default=default, dayfirst=True, ignoretz=True).date()
        ):
            raise Invalid(f"{text!r} could be day first or month first; write such as 2030-01-31 09:00")
        if not 1970 <= moment.astimezone(UTC).year < 3000:
            raise ValueError
    except (ValueError, ArithmeticError):
        raise Invalid(f"{text[:60]!r} is not a time; write such as 2030-01-31 09:00") from None
    return moment

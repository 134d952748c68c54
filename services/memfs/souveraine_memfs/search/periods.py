"""Finds the periods of time that a query names, such as "8 May 2023", "last week" or "2023年5月"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil.relativedelta import MO, relativedelta

Period = tuple[datetime, datetime]

_MOST = 8
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
# The most exact come first, and take their words out of the text.
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/年](?P<month>\d\d?)(?!\d)(?:[-/月](?P<day>\d\d?))?",
        r"(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|of|early|late|mid|this|(?P<last>last))[ -]{_MONTH}",
        rf"(?<!\d){_YEAR}",
    )
]
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "last": 1, "this": 0}
_RELATIVE = re.compile(
    r"\b(last|this) (week|month|year)\b|\b(\d{1,3}|a|one|two|three|four|five|six) (day|week|month|year)s? ago"
)
_SAME_AS = {
    "0 days ago": "today|this morning|今天|今日",
    "1 day ago": "yesterday|last night|昨天|昨日",
    "last week": "上周|先週",
    "last month": "上个月|先月",
    "last year": "去年|昨年",
}
_UNITS = {
    "day": (relativedelta(days=1), relativedelta()),
    "week": (relativedelta(weeks=1), relativedelta(weekday=MO(-1))),
    "month": (relativedelta(months=1), relativedelta(day=1)),
    "year": (relativedelta(years=1), relativedelta(month=1, day=1)),
}
"""Each unit's length, and the way back to its start."""
_YEARS_BACK = 10


def periods_in(query: str, now: datetime) -> list[Period]:
    """The periods in a query. A date with no year stands for that date in each of the last years."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    text = " ".join(query.casefold().split())
    for phrase, others in _SAME_AS.items():
        text = re.sub(others, f" {phrase} ", text)
    periods = []
    for word, unit, count, counted_unit in _RELATIVE.findall(text)[:_MOST]:
        length, to_start = _UNITS[unit or counted_unit]
        start = today - length * (int(count) if count.isdecimal() else _COUNTS[word or count]) + to_start
        periods.append((start, start + length))
    for pattern in _DATES:
        for match in list(pattern.finditer(text))[:_MOST]:
            periods += _dated(match.groupdict(), today)
        text = pattern.sub(" ", text)
    return periods


def _dated(parts: dict[str, str | None], today: datetime) -> Iterator[Period]:
    year, month, day = parts.get("year"), parts.get("month") or "1", parts.get("day")
    number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
    length = timedelta(days=1) if day else _UNITS["month" if parts.get("month") else "year"][0]
    if parts.get("last"):
        year = str(today.year - (number >= today.month))
    for each in [int(year)] if year else range(today.year - _YEARS_BACK, today.year + 1):
        with suppress(ValueError):  # There is no such date.
            start = today.replace(year=each, month=number, day=int(day or 1))
            yield start, start + length

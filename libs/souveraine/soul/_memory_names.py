"""The paths that a rule means when it names a block by its label, or the journal by a date."""

import re

MEMORY_FOLDERS = ("system", "subconscious", "journal", "archive", "skills", "schedules", "beliefs", "notes")
_DATE = re.compile(
    r"journal/(?P<year>\d{4})(?:[-/]?(?P<month>\d\d?+)(?:[-/]?(?P<day>\d\d?))?)?"
    r"(?:(?P<cut>\*)|[-/]\*|\.md|(?(day)(?:/.*)?))"
)


def meant_paths(path: str) -> list[str]:
    """The other paths that a rule's folded memory path stands for. It may end in `*`."""
    if date := _DATE.fullmatch(path):
        return [_journal_days(date)]
    return [] if path.partition("/")[0] in MEMORY_FOLDERS else [f"system/{path}"]


def _journal_days(date: re.Match[str]) -> str:
    """The journal is judged by day, so a rule on one of a day's files means that day."""
    year, month, day = date["year"], date["month"], date["day"]
    if not month:
        return f"journal/{year}-*"
    if not day:
        return f"journal/{year}-{month}*" if date["cut"] else f"journal/{year}-{month:0>2}/*"
    return f"journal/{year}-{month:0>2}/" + (f"{day}*" if date["cut"] else f"{day:0>2}/*")

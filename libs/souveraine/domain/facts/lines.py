"""A fact, and how it and its source record are written in memory files."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Literal, cast, get_args
from urllib.parse import quote, unquote

from souveraine.domain.text import one_line

Importance = Literal["low", "normal", "high", "core"]
"""`core` is what must always be known: who the person is, language, health, safety, standing instructions."""
IMPORTANCES: tuple[Importance, ...] = get_args(Importance)
Status = Literal["active", "archived", "retired", "suggested"]

ARCHIVE_FOLDER = "archive/facts"
RETIRED_FOLDER = f"{ARCHIVE_FOLDER}/retired"
RECORDS_FOLDER = "subconscious/facts"
NOTES_INDEX = f"{RECORDS_FOLDER}/notes.md"
"""Lists the other files to which a fact was saved on request."""
SUGGESTIONS = "subconscious/suggested_facts.md"
PATTERNS = (f"{ARCHIVE_FOLDER}/**", f"{ARCHIVE_FOLDER}-*.md", f"{RECORDS_FOLDER}/*.md", SUGGESTIONS)
"""The files that hold facts or their records, besides the blocks."""

_BY_PERSON = "by-person"
_CLIENT = "client:"
_LINE = re.compile(
    r"(?P<bullet>\ufeff?\s*(?:[-*+]\s+)?)(?:\[(?P<day>\d{4}-\d\d-\d\d)\]\s+)?(?P<text>.*)", re.S
)
_NOT_A_FACT = re.compile(r"\ufeff?(\s*#{1,6}\s.*|[-*_=`~\s]*)", re.S)
_RETIRED = re.compile(r"(?P<how>Outdated since|Merged on) (?P<day>\d{4}-\d\d-\d\d): (?P<text>.*)", re.S)


@dataclass(frozen=True)
class Record:
    """Where a fact came from. It is kept apart from its line, so that prompts and blocks stay clean."""

    stated_at: float | None = None
    """None for a line that a person wrote or changed."""
    importance: Importance | None = None
    sources: tuple[str, ...] = ()
    """The ids of the messages that stated it."""
    earlier: tuple[str, ...] = ()
    """The ids of the retired facts that it replaced or merged."""
    by_person: bool = False
    """A person added or corrected it, outside any conversation."""
    client: str = ""
    """The MCP client that stated it."""


@dataclass(frozen=True)
class Fact:
    path: str
    line: str
    """Exactly as it is in the file, with its line ending."""
    status: Status
    record: Record = Record()

    @cached_property
    def id(self) -> str:
        """Follows the text, so it holds wherever the line moves, and changes when a person rewords it."""
        return id_of(self._parts["text"])

    @property
    def text(self) -> str:
        return self._retirement["text"] if self._retirement else self._parts["text"]

    @property
    def day(self) -> str | None:
        """The date on its line. A line without one is a person's own, and is never archived or merged."""
        return self._parts["day"]

    @property
    def bullet(self) -> str:
        return self._parts["bullet"]

    @property
    def outdated_since(self) -> str | None:
        how = self._retirement
        return how["day"] if how and how["how"] == "Outdated since" else None

    @property
    def is_current(self) -> bool:
        return self.status in ("active", "archived")

    @property
    def is_pinned(self) -> bool:
        return self.is_current and self.record.importance == "core"

    @cached_property
    def _parts(self) -> re.Match[str]:
        return cast(re.Match[str], _LINE.fullmatch(self.line.rstrip()))

    @property
    def _retirement(self) -> re.Match[str] | None:
        return _RETIRED.fullmatch(self._parts["text"]) if self.status == "retired" else None


def rank(importance: Importance | None) -> int:
    return IMPORTANCES.index(importance or "normal")


def id_of(text: str) -> str:
    return f"fact-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def bare_text(text: str) -> str:
    """A model's text on one line, without a bullet or a date that it copied from the listing."""
    text = one_line(text)
    while (bare := Fact("", text, "active").text) != text:
        text = bare
    return text


def holds_a_fact(line: str) -> bool:
    """Any line does but a blank one, a heading or a rule."""
    return not _NOT_A_FACT.fullmatch(line)


def dated_line(day: date | str, text: str) -> str:
    return f"- [{day}] {text}\n"


def retired_line(fact: Fact, on: date | str, *, merged: bool) -> str:
    text = f"{'Merged on' if merged else 'Outdated since'} {on}: {fact.text}"
    return dated_line(fact.day, text) if fact.day else f"- {text}\n"


def record_path(fact_id: str) -> str:
    return f"{RECORDS_FOLDER}/{fact_id.removeprefix('fact-')[0]}.md"


def record_line(fact_id: str, record: Record) -> str:
    when = "-" if record.stated_at is None else datetime.fromtimestamp(record.stated_at, UTC).isoformat()
    ids = [*[_BY_PERSON] * record.by_person, *record.sources, *record.earlier]
    ids += [_CLIENT + quote(record.client)] if record.client else []
    return " ".join(["-", fact_id, when, record.importance or "-", *ids]) + "\n"


def read_records(body: str) -> Iterator[tuple[str, Record]]:
    """A line that cannot be read is skipped, and its fact then counts as a person's own."""
    for line in body.splitlines():
        with suppress(ValueError):
            _, fact_id, when, importance, *ids = line.split()
            yield (
                fact_id,
                Record(
                    None if when == "-" else datetime.fromisoformat(when).timestamp(),
                    next((known for known in IMPORTANCES if known == importance), None),
                    tuple(each for each in ids if not each.startswith(("fact-", _BY_PERSON, _CLIENT))),
                    tuple(each for each in ids if each.startswith("fact-")),
                    _BY_PERSON in ids,
                    next(
                        (unquote(each.removeprefix(_CLIENT)) for each in ids if each.startswith(_CLIENT)), ""
                    ),
                ),
            )

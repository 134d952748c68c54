"""The operations on facts. They are the only way in which a pass adds or changes one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, tzinfo
from typing import Literal

from pydantic import BaseModel

from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, Importance, Record, rank
from souveraine.errors import Forbidden, Invalid

MAX_CHARACTERS = 2000
"""The longest fact. One that takes the place of others may be longer by their length."""

NO_LONGER_TRUE = "No longer true: "


class Operation(BaseModel):
    """What a model asked for, with its numbers turned into ids. It is stored before it is applied."""

    kind: Literal["add", "replace", "retire", "merge", "rate"]
    targets: list[str] = []
    text: str = ""
    importance: Importance | None = "normal"
    """None if no model could judge it. Such a fact stays in the prompt until it is rated."""
    stated_at: float
    source: str = ""
    """The id of the message that stated it."""
    client: str = ""
    """The MCP client that stated it, in no message."""
    from_history: bool = False
    """It comes from old material, so it cannot overrule a line whose time is unknown."""
    path: str = ""
    """Where `add` puts it, if not in the human block."""


def apply(book: FactBook, operation: Operation, zone: tzinfo) -> str:
    """Changes the book and says what was done, or returns "" if nothing needed doing.

    Raises `Invalid` or `Forbidden` with the reason, and then leaves the book as it was.
    """
    if operation.kind not in ("add", "rate") and _is_applied(book, operation):
        return ""
    targets = _targets(book, operation)
    if len(operation.text) > MAX_CHARACTERS + sum(len(fact.text) for fact in targets):
        raise Invalid(f"a fact may have {MAX_CHARACTERS} characters")
    if operation.kind in ("add", "replace", "merge") and not lines.holds_a_fact(operation.text):
        raise Invalid(f"`{operation.kind}` needs the fact's text")
    day = datetime.fromtimestamp(operation.stated_at, zone).date()
    match operation.kind:
        case "add":
            return _add(book, operation, day)
        case "replace" | "retire":
            return _overrule(book, operation, targets, day)
        case "merge":
            return _merge(book, operation, targets, day)
        case "rate":
            return "; ".join(filter(None, [_rate(book, fact, operation.importance) for fact in targets]))


def _targets(book: FactBook, operation: Operation) -> list[Fact]:
    if operation.kind == "add":
        return []
    if not operation.targets:
        raise Invalid(f"`{operation.kind}` needs the numbers of the facts that it concerns")
    found = []
    for fact_id in dict.fromkeys(operation.targets):
        if not (same := book.with_id(fact_id)):
            raise Invalid("a fact that it names was changed or removed in the meantime")
        if not (current := [fact for fact in same if fact.is_current]):
            raise Invalid(f'"{same[0].text}" is {same[0].status}, so it cannot be changed')
        found += current
    for fact in found if operation.kind != "rate" else ():
        _check_writable(book, fact.path)
    return found


def _is_applied(book: FactBook, operation: Operation) -> bool:
    """Whether its targets are retired and its text is there, as after a crash that followed the commit."""
    facts = book.all_facts
    retired = {lines.id_of(fact.text) for fact in facts if fact.status == "retired"}
    current = {fact.id for fact in facts if fact.is_current}
    new = set() if operation.kind == "retire" else {lines.id_of(operation.text)}
    old = set(operation.targets) - new
    return bool(old) and old <= retired - current and new <= current


def _add(book: FactBook, operation: Operation, day: date) -> str:
    same = [fact for fact in book.all_facts if fact.text == operation.text]
    path = operation.path or book.home
    is_suggestion = path == lines.SUGGESTIONS
    # A fact that is asked for in a named file goes there, even if another file has it.
    anywhere = is_suggestion or path == book.home
    if known := next((fact for fact in same if fact.is_current and (anywhere or fact.path == path)), None):
        return "" if is_suggestion else _restate(book, known, operation)
    for since in filter(None, (fact.outdated_since for fact in same)):
        if str(day) < since or (operation.from_history and str(day) == since):
            return ""
    suggested = [fact for fact in same if fact.status == "suggested"]
    if is_suggestion and suggested:
        return ""
    _check_writable(book, path)
    for fact in suggested:
        book.remove(fact)
    book.put(path, lines.dated_line(day, operation.text), _record(operation))
    return f"{'Suggested' if is_suggestion else f'Saved to {path}'}: {operation.text}"


def _restate(book: FactBook, fact: Fact, operation: Operation) -> str:
    """A fact that is said again is as new as that, so that nothing said in between overrules it."""
    record = fact.record
    if record.stated_at is None:
        return ""
    if record.stated_at < operation.stated_at:
        sources = tuple(dict.fromkeys([*record.sources, *_record(operation).sources]))
        record = replace(record, stated_at=operation.stated_at, sources=sources)
    return _rate(book, replace(fact, record=record), operation.importance)


def _rate(book: FactBook, fact: Fact, importance: Importance | None) -> str:
    """A rating only rises. A fact that becomes core comes back from the archive."""
    ratings = filter(None, (importance, fact.record.importance))
    record = replace(fact.record, importance=max(ratings, key=rank, default=None))
    book.set_record(fact, record)
    stays = fact.path in book.hidden or book.is_protected(fact.path) or book.is_protected(book.home)
    if stays or importance != "core" or fact.record.importance == "core" or not _is_in_archive(fact):
        return ""
    book.remove(fact)
    book.put(book.home, fact.line.rstrip() + "\n", record)
    return f"Saved to {book.home}: {fact.text}"


def _overrule(book: FactBook, operation: Operation, targets: Sequence[Fact], day: date) -> str:
    if operation.kind == "replace":
        unchanged = [fact for fact in targets if fact.text == operation.text]
        targets = [fact for fact in targets if fact not in unchanged]
        if not targets:
            return _add(book, operation, day)
    if newer := next((fact for fact in targets if _is_newer(fact, operation)), None):
        if operation.kind == "replace" and not any(fact.text == operation.text for fact in book.facts):
            # The older statement is kept as history.
            older = Fact("", lines.dated_line(day, operation.text), "active", _record(operation))
            _file_retired(book, older, max(str(day), newer.day or ""), merged=False)
        return ""
    was = "; ".join(dict.fromkeys(fact.text for fact in targets))
    earlier = _ids_behind(targets, [_file_retired(book, fact, day, merged=False) for fact in targets])
    if operation.kind == "retire" or any(f.is_current and f.text == operation.text for f in book.facts):
        for fact in targets:
            book.remove(fact)
        return NO_LONGER_TRUE + was
    is_core = any(fact.record.importance == "core" for fact in targets)
    record = replace(
        _record(operation), importance="core" if is_core else operation.importance, earlier=earlier
    )
    # A correction is news, so it leaves the archive.
    place = next((fact for fact in targets if not _is_in_archive(fact)), None)
    if place is None and book.is_protected(book.home):
        place = targets[0]
    new = _take_place(book, targets, place, lines.dated_line(day, operation.text), record)
    return f"Corrected in {new.path}: {operation.text}"


def _merge(book: FactBook, operation: Operation, targets: Sequence[Fact], day: date) -> str:
    """With one target, the message adds a detail to a fact that stays true."""
    if (adds_detail := len(targets) == 1) and not (operation.source or operation.client):
        raise Invalid("`merge` needs two facts or more")
    if adds_detail and targets[0].text == operation.text:
        return ""
    if own := next((fact for fact in targets if not fact.day), None):
        raise Invalid(f'"{own.text}" is a person\'s own line, which is never merged, only replaced')
    stated = [fact.record for fact in targets] + [_record(operation)] * adds_detail
    times = [record.stated_at for record in stated]
    record = Record(
        None if None in times else max(filter(None, times), default=0),
        max([operation.importance, *(fact.record.importance or "low" for fact in targets)], key=rank),
        tuple(dict.fromkeys(source for record in stated for source in record.sources)),
        # The originals are kept, in case the merged line has lost something.
        _ids_behind(targets, [_file_retired(book, fact, day, merged=True) for fact in targets]),
        client=next((record.client for record in reversed(stated) if record.client), ""),
    )
    place = next((fact for fact in targets if fact.status == "active"), targets[0])
    days = [fact.day or "" for fact in targets] + [str(day)] * adds_detail
    new = _take_place(book, targets, place, lines.dated_line(max(days), operation.text), record)
    done = f"Saved to {new.path}" if adds_detail else f"Merged {len(targets)} facts"
    return f"{done}: {operation.text}"


def _take_place(
    book: FactBook, targets: Sequence[Fact], place: Fact | None, line: str, record: Record
) -> Fact:
    """Puts the line where `place` is, or else in the human block, and removes the other targets."""
    if place and not place.day:
        line = f"{place.bullet}{lines.bare_text(line)}\n"
    new = book.put(place.path if place else book.home, line, record, instead_of=place)
    for fact in targets:
        if fact is not place:
            book.remove(fact)
    return new


def _file_retired(book: FactBook, fact: Fact, day: date | str, *, merged: bool) -> Fact:
    path = f"{lines.RETIRED_FOLDER}/{str(day)[:7]}.md"
    return book.put(path, lines.retired_line(fact, day, merged=merged), fact.record)


def _ids_behind(targets: Sequence[Fact], retired: Sequence[Fact]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(f.id for f in retired), *(e for f in targets for e in f.record.earlier)]))


def _is_newer(fact: Fact, operation: Operation) -> bool:
    known = fact.record.stated_at
    return operation.from_history if known is None else known > operation.stated_at


def _is_in_archive(fact: Fact) -> bool:
    return fact.path.startswith(lines.ARCHIVE_FOLDER)


def _check_writable(book: FactBook, path: str) -> None:
    if book.is_protected(path):
        raise Forbidden(f"{path} is read-only: only an operator may change it")
    if path in book.files and book.files[path].problem:
        raise Forbidden(f"{path} cannot be changed until it is mended: {book.files[path].problem}")


def _record(operation: Operation) -> Record:
    sources = (operation.source,) * bool(operation.source)
    return Record(operation.stated_at, operation.importance, sources, client=operation.client)

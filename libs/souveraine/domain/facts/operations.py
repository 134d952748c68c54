"""The operations on facts. They are the only way in which a pass adds, changes or archives one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, tzinfo
from typing import Literal

from pydantic import BaseModel

from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import IMPORTANCES, Fact, Importance, Record
from souveraine.domain.text import estimate_tokens
from souveraine.errors import Forbidden, Invalid


class Operation(BaseModel):
    """What a model asked for, with its numbers turned into ids. It is stored before it is applied."""

    kind: Literal["add", "replace", "retire", "merge", "rate"]
    targets: list[str] = []
    text: str = ""
    importance: Importance = "normal"
    stated_at: float
    source: str = ""
    """The id of the message that stated it."""
    from_history: bool = False
    """It comes from old material, so it cannot overrule a line whose time is unknown."""
    path: str = ""
    """Where `add` puts it, if not in the human block."""


def apply(book: FactBook, operation: Operation, zone: tzinfo) -> str:
    """Changes the book and says what was done, or returns "" if nothing needed doing.

    Raises `Invalid` or `Forbidden` with the reason, and then leaves the book as it was.
    """
    targets = _targets(book, operation)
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
            for fact in targets:
                book.set_record(
                    fact, replace(fact.record, importance=fact.record.importance or operation.importance)
                )
            return ""


def dated_tokens(book: FactBook) -> int:
    """What the facts that passes saved take in every prompt."""
    return estimate_tokens("".join(f.line for f in book.facts if f.status == "active" and f.day))


def archive(book: FactBook, tokens: int, today: date) -> list[Fact]:
    """Frees about `tokens` by moving facts out of the blocks, the least important and oldest first.

    A core fact, a person's own line and a fact that no model has rated yet all stay.
    """
    movable = [
        fact
        for fact in book.facts
        if fact.status == "active" and fact.day and fact.record.importance not in (None, "core")
        if not _is_protected(book, fact)
    ]
    moved = []
    for fact in sorted(movable, key=lambda f: (_rank(f.record.importance), f.record.stated_at or 0, f.day)):
        if tokens <= 0:
            break
        book.remove(fact)
        line = lines.dated_line(fact.day or today, fact.text)
        moved.append(book.put(f"{lines.ARCHIVE_FOLDER}/{today:%Y-%m}.md", line, fact.record))
        tokens -= max(1, estimate_tokens(fact.line) - 1)
    return moved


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
    if operation.kind != "rate" and (held := next((f for f in found if _is_protected(book, f)), None)):
        raise Forbidden(f"{held.path} is read-only: only an operator may change it")
    return found


def _add(book: FactBook, operation: Operation, day: date) -> str:
    for fact in book.facts:
        if fact.text != operation.text:
            continue
        if fact.is_current:
            _restate(book, fact, operation)
            return ""
        if fact.status == "suggested" and operation.path == lines.SUGGESTIONS:
            return ""
        if fact.outdated_since and (operation.from_history or str(day) < fact.outdated_since):
            return ""
    path = operation.path or book.home
    book.put(path, lines.dated_line(day, operation.text), _record(operation))
    return f"{'Suggested' if path == lines.SUGGESTIONS else f'Saved to {path}'}: {operation.text}"


def _restate(book: FactBook, fact: Fact, operation: Operation) -> None:
    """A fact that is said again is as new as that, so that nothing said in between overrules it."""
    if (known := fact.record.stated_at) is not None and known < operation.stated_at:
        sources = tuple(dict.fromkeys([*fact.record.sources, *_record(operation).sources]))
        book.set_record(fact, replace(fact.record, stated_at=operation.stated_at, sources=sources))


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
            _file_retired(book, older, max(day, date.fromisoformat(newer.day or str(day))), merged=False)
        return ""
    was = "; ".join(dict.fromkeys(fact.text for fact in targets))
    earlier = _ids_behind(targets, [_file_retired(book, fact, day, merged=False) for fact in targets])
    if operation.kind == "retire" or any(f.is_current and f.text == operation.text for f in book.facts):
        for fact in targets:
            book.remove(fact)
        return f"No longer true: {was}"
    is_core = any(fact.record.importance == "core" for fact in targets)
    record = replace(
        _record(operation), importance="core" if is_core else operation.importance, earlier=earlier
    )
    return f"Saved to {_take_place(book, targets, operation.text, day, record).path}: {operation.text} (was: {was})"


def _merge(book: FactBook, operation: Operation, targets: Sequence[Fact], day: date) -> str:
    if len(targets) < 2:
        raise Invalid("`merge` needs two facts or more")
    if own := next((fact for fact in targets if not fact.day), None):
        raise Invalid(f'"{own.text}" is a person\'s own line, which is never merged')
    times = [fact.record.stated_at for fact in targets]
    record = Record(
        None if None in times else max(filter(None, times), default=0),
        max([operation.importance, *(fact.record.importance or "low" for fact in targets)], key=_rank),
        tuple(dict.fromkeys(source for fact in targets for source in fact.record.sources)),
        # The originals are kept, in case the merged line has lost something.
        _ids_behind(targets, [_file_retired(book, fact, day, merged=True) for fact in targets]),
    )
    _take_place(book, targets, operation.text, max(fact.day or "" for fact in targets), record)
    return f"Merged {len(targets)} facts: {operation.text}"


def _take_place(book: FactBook, targets: Sequence[Fact], text: str, day: date | str, record: Record) -> Fact:
    """The new line stands where the first of the old ones did, unless that was in the archive."""
    first = next((fact for fact in targets if not fact.path.startswith(lines.ARCHIVE_FOLDER)), None)
    if first is None:
        new = book.put(book.home, lines.dated_line(day, text), record)
    else:
        line = lines.dated_line(day, text) if first.day else f"{first.bullet}{text}\n"
        new = book.put(first.path, line, record, instead_of=first)
    for fact in targets:
        if fact is not first:
            book.remove(fact)
    return new


def _file_retired(book: FactBook, fact: Fact, day: date, *, merged: bool) -> Fact:
    path = f"{lines.RETIRED_FOLDER}/{day:%Y-%m}.md"
    return book.put(path, lines.retired_line(fact, day, merged=merged), fact.record)


def _ids_behind(targets: Sequence[Fact], retired: Sequence[Fact]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(f.id for f in retired), *(e for f in targets for e in f.record.earlier)]))


def _is_newer(fact: Fact, operation: Operation) -> bool:
    known = fact.record.stated_at
    return operation.from_history if known is None else known > operation.stated_at


def _is_protected(book: FactBook, fact: Fact) -> bool:
    return fact.path in book.files and book.files[fact.path].protected


def _record(operation: Operation) -> Record:
    return Record(operation.stated_at, operation.importance, (operation.source,) * bool(operation.source))


def _rank(importance: Importance | None) -> int:
    return IMPORTANCES.index(importance or "normal")

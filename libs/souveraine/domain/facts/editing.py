"""What a person does to facts: add, correct, pin, undo, and bring back forgotten ones."""

from collections.abc import Collection
from dataclasses import replace
from datetime import tzinfo

from souveraine.domain.facts import lines, operations
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact
from souveraine.domain.facts.operations import Operation
from souveraine.errors import Invalid, LastingConflict, NotFound


def find(book: FactBook, fact_id: str) -> Fact:
    """Of a line that stands in two places, the one that counts."""
    if not (same := book.with_id(fact_id)):
        raise NotFound("this fact has been changed or removed in the meantime")
    return min(same, key=lambda fact: (fact.status != "active", not fact.is_current))


def current(book: FactBook, text: str) -> Fact | None:
    same = [fact for fact in book.facts if fact.is_current and fact.text == text]
    return min(same, key=lambda fact: fact.status != "active", default=None)


def wording(given: str) -> str:
    """A person's text as the line will hold it."""
    if not lines.holds_a_fact(text := lines.bare_text(given)):
        raise Invalid("a fact needs some words, and cannot start with `#`")
    return text


def add(book: FactBook, text: str, now: float, zone: tzinfo) -> bool:
    """Returns whether it is new. It is as important as any fact that is not pinned."""
    if current(book, text):
        return False
    operations.apply(book, Operation(kind="add", text=text, importance="high", stated_at=now), zone)
    _mark_as_own(book, text)
    return True


def correct(book: FactBook, fact_id: str, text: str, now: float, zone: tzinfo) -> str:
    """Replaces a fact, which is kept as outdated. Returns its text, or "" if there was nothing to do."""
    if known := current(book, text):
        is_repeat = any(lines.id_of(old.text) == fact_id for old in directly_behind(book, known))
        if known.id == fact_id or (is_repeat and not book.with_id(fact_id)):
            return ""
    old = _changeable(book, fact_id)
    if known:
        raise LastingConflict("another fact says that already, so remove this one instead")
    # A person's word is the last, even against a history that was imported with a wrong date.
    stated_at, importance = max(now, old.record.stated_at or 0), old.record.importance
    operations.apply(
        book,
        Operation(kind="replace", targets=[fact_id], text=text, importance=importance, stated_at=stated_at),
        zone,
    )
    _mark_as_own(book, text)
    return old.text


def pin(book: FactBook, fact_id: str, *, pinned: bool) -> None:
    """A pinned fact is a core one, which is never moved out of the prompt."""
    fact = _changeable(book, fact_id)
    if pinned and fact.status != "active":
        book.remove(fact)
        book.put(book.home, fact.line.rstrip() + "\n", replace(fact.record, importance="core"))
    elif pinned or fact.record.importance == "core":
        book.set_record(fact, replace(fact.record, importance="core" if pinned else "high"))


def undo(book: FactBook, fact_id: str) -> list[str]:
    """Removes a fact and brings back what it replaced, or makes a retired one true again.

    Returns the texts that are true again.
    """
    fact = find(book, fact_id)
    if fact.status == "suggested":
        raise LastingConflict("a suggestion can only be accepted or rejected")
    if fact.status == "retired":
        _revive(book, fact, None)
        return [fact.text]
    behind = directly_behind(book, fact)
    for at, old in enumerate(behind):
        _revive(book, old, fact if at == 0 and fact.status == "active" else None)
    for same in book.with_id(fact_id):
        book.remove(same)
    # This also drops the record, since no line is left for it.
    book.set_record(fact, fact.record)
    return [old.text for old in behind]


def bring_back(book: FactBook, before: FactBook, fact_ids: Collection[str]) -> list[Fact]:
    """Puts facts back as an earlier book had them. Returns those that it had."""
    present = {fact.id for fact in book.facts}
    wanted = [fact for fact in before.facts if fact.id in fact_ids]
    for fact in wanted:
        if fact.id not in present:
            book.put(fact.path, fact.line.rstrip() + "\n", fact.record)
    return wanted


def directly_behind(book: FactBook, fact: Fact) -> list[Fact]:
    """The retired facts whose place this one took, without those whose place they had taken."""
    earlier = fact.record.earlier
    retired = {each.id: each for each in book.facts if each.status == "retired" and each.id in earlier}
    further = {id_ for each in retired.values() for id_ in each.record.earlier}
    # The first is always direct, even if a fact went back and forth.
    return [retired[id_] for id_ in earlier if id_ in retired and (id_ == earlier[0] or id_ not in further)]


def _revive(book: FactBook, retired: Fact, instead_of: Fact | None) -> None:
    book.remove(retired)
    book.set_record(retired, retired.record)
    if not current(book, retired.text):
        bullet = instead_of.bullet if instead_of else "- "
        line = lines.dated_line(retired.day, retired.text) if retired.day else f"{bullet}{retired.text}\n"
        book.put(instead_of.path if instead_of else book.home, line, retired.record, instead_of=instead_of)


def _changeable(book: FactBook, fact_id: str) -> Fact:
    if not (fact := find(book, fact_id)).is_current:
        raise LastingConflict(f"this fact is {fact.status}, so it cannot be changed")
    return fact


def _mark_as_own(book: FactBook, text: str) -> None:
    if not (fact := current(book, text)):
        raise LastingConflict("this is filed as outdated from a later day on; bring that fact back instead")
    book.set_record(fact, replace(fact.record, by_person=True))

"""Which facts a forgetting takes, and which come back because the line that merged them is taken."""

from collections.abc import Callable, Collection, Sequence

from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact
from souveraine.domain.facts.operations import NO_LONGER_TRUE


def with_lineage(book: FactBook, fact_ids: Collection[str]) -> list[Fact]:
    """These facts, and the retired ones that they replaced or merged."""
    facts = book.facts
    wanted = {*fact_ids, *(each for fact in facts if fact.id in fact_ids for each in fact.record.earlier)}
    return [fact for fact in facts if fact.id in wanted]


def taken(
    book: FactBook, fact_ids: Collection[str], message_ids: Collection[str], matches: Callable[[str], bool]
) -> list[Fact]:
    """The named facts with their lineage, those from the messages, and those whose line matches.

    A merged line says in other words what its originals said, so it goes with any of them.
    """
    facts, named = book.facts, {fact.id for fact in with_lineage(book, fact_ids)}
    direct = {
        fact.id
        for fact in facts
        if fact.id in named or any(each in message_ids for each in fact.record.sources) or matches(fact.text)
    }
    originals = {fact.id for fact in facts if fact.id in direct and _was_merged(fact)}
    return [fact for fact in facts if fact.id in direct or originals.intersection(fact.record.earlier)]


def survivors(book: FactBook, gone: Sequence[Fact]) -> list[str]:
    """The ids of the originals that are still true, and were known only through a merged line that goes."""
    facts, gone_ids = book.facts, {fact.id for fact in gone}
    behind = {each for fact in gone if fact.is_current for each in fact.record.earlier}
    covering = (fact for fact in facts if fact.outdated_since or fact.id not in gone_ids)
    covered = {each for fact in covering for each in fact.record.earlier}
    return [fact.id for fact in facts if _was_merged(fact) and fact.id in behind - covered - gone_ids]


def known_only_from(book: FactBook, message_ids: Collection[str]) -> list[Fact]:
    """The facts from the messages, without those that another message stated just the same."""
    merged = {fact.id for fact in book.facts if _was_merged(fact)}
    return [
        fact
        for fact in taken(book, (), message_ids, lambda _: False)
        if set(fact.record.sources).issubset(message_ids) or merged.intersection(fact.record.earlier)
    ]


def overruled(book: FactBook, gone: Sequence[Fact], outcomes: Collection[str]) -> list[str]:
    """The ids of the outdated facts that those which go replaced, or that `outcomes` tell of retiring."""
    behind = {each for fact in gone if fact.is_current for each in fact.record.earlier}
    older = {each for fact in book.facts if fact.id in behind for each in fact.record.earlier}
    retirements = "\n".join(text for text in outcomes if text.startswith(NO_LONGER_TRUE))
    return [fact.id for fact in book.outdated if fact.id in behind - older or fact.text in retirements]


def remove(book: FactBook, fact_ids: Collection[str]) -> None:
    for fact in book.facts:
        if fact.id in fact_ids:
            book.remove(fact)
            book.set_record(fact, fact.record)  # This drops the record, since no line is left for it.


def revive(book: FactBook, fact_ids: Collection[str]) -> None:
    """Moves retired facts back to the block that takes new facts."""
    for fact in book.facts:
        if fact.id in fact_ids:
            book.remove(fact)
            line = lines.dated_line(fact.day, fact.text) if fact.day else f"- {fact.text}\n"
            book.put(book.home, line, fact.record)


def _was_merged(fact: Fact) -> bool:
    return fact.status == "retired" and not fact.outdated_since

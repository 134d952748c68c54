"""Keeps the facts within their room: has them rated and merged, then archives the least important."""

import time
from collections.abc import Sequence
from datetime import date, datetime, tzinfo

from souveraine.domain.facts import lines, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, Importance
from souveraine.domain.text import estimate_tokens
from souveraine_consciousness.common.facts.answer import FactAnswer, FactStep, step_for
from souveraine_consciousness.common.facts.listing import Listing
from souveraine_consciousness.passes.facts import prompt
from souveraine_consciousness.passes.facts.answer import Review, ratings_in, ratings_schema
from souveraine_consciousness.passes.facts.model_call import Keeper, how_many_fit
from souveraine_consciousness.passes.facts.old_block import is_from_a_summary
from souveraine_consciousness.passes.facts.plan import TidyUp

_RATINGS_AT_ONCE = 50
_ENTRY_TOKENS = 12
"""What a fact takes in a listing, besides its text."""


def what_is_due(book: FactBook, tokens: int, may_change: room.MayChange) -> TidyUp:
    """What to ask the model, given the room in `tokens`. Nothing that it has been asked before."""
    unrated = [fact for fact in book.facts if fact.is_current and fact.day and not fact.record.importance]
    unrated = [fact for fact in unrated if not book.is_note(fact.path)]
    # An earlier release archived by age alone, and its summaries brought old facts back.
    inherited = any(is_from_a_summary(f) or f.path.startswith(f"{lines.ARCHIVE_FOLDER}-") for f in unrated)
    if not (inherited or room.dated_tokens(book) > tokens):
        return TidyUp()
    changeable = (
        fact for fact in _in_prompt(book) if not book.is_protected(fact.path) and may_change(fact.path)
    )
    # Once only core facts are left, each new fact would otherwise pay for the same review.
    can_go = _tokens([fact for fact in changeable if fact.record.importance != "core"])
    return TidyUp(unrated=[fact.id for fact in unrated], review=inherited or can_go > tokens // 4)


def to_review(book: FactBook) -> list[str]:
    """The dated facts in the prompt, the human block's other lines, and the summaries' archived lines."""
    return [
        fact.id
        for fact in book.facts
        if (fact.status == "active" and (fact.day or fact.path == book.home))
        or (fact.is_current and is_from_a_summary(fact))
    ]


def next_listing(keeper: Keeper, book: FactBook, ids: list[str], *, rating: bool) -> Listing:
    """Takes from `ids` as many facts as one question holds."""
    current = {fact.id: fact for fact in book.facts if fact.is_current}
    facts = [current[each] for each in dict.fromkeys(ids) if each in current]
    tokens = keeper.room(prompt.RATE if rating else prompt.REVIEW)
    count = how_many_fit([fact.text for fact in facts], tokens, _ENTRY_TOKENS)
    count = min(count, _RATINGS_AT_ONCE) if rating else count
    ids[:] = [fact.id for fact in facts[count:]]
    return Listing(facts[:count])


async def rate(keeper: Keeper, listing: Listing) -> list[FactStep]:
    answer = await keeper.ask(ratings_schema(len(listing.facts)), prompt.RATE, prompt.facts_section(listing))
    return rating_steps(listing, ratings_in(answer))


def rating_steps(listing: Listing, ratings: Sequence[Importance]) -> list[FactStep]:
    answers = (FactAnswer(op="rate", numbers=[n], importance=each) for n, each in enumerate(ratings, 1))
    return [step_for(answer, listing, stated_at=time.time()) for answer in answers]


async def review(keeper: Keeper, listing: Listing, zone: tzinfo) -> list[FactStep]:
    summarised = [number for number, fact in enumerate(listing.facts, 1) if is_from_a_summary(fact)]
    material = prompt.facts_section(listing) + prompt.summaries_section(summarised)
    return review_steps(await keeper.ask(Review, prompt.REVIEW, material), listing, zone)


def review_steps(answer: Review, listing: Listing, zone: tzinfo) -> list[FactStep]:
    """A fact is retired only by a newer one, and a person's own line never."""
    numbered, steps = dict(enumerate(listing.facts, 1)), []
    retired: set[int] = set()
    for each in answer.outdated:
        old, new = numbered.get(each.number), numbered.get(each.by)
        if old and new and old.day and _age(new) >= _age(old) and each.by not in (*retired, each.number):
            retired.add(each.number)
            retire = FactAnswer(op="retire", numbers=[each.number])
            steps.append(step_for(retire, listing, stated_at=_stated_at(new, zone)))
    for merge in answer.merges:
        if retired.isdisjoint(merge.numbers):
            # A merged fact takes the highest importance of its parts.
            merged = FactAnswer(op="merge", numbers=merge.numbers, text=merge.text, importance="low")
            steps.append(step_for(merged, listing, stated_at=time.time()))
    return steps


def archive(book: FactBook, tokens: int, today: date, may_change: room.MayChange) -> list[Fact]:
    """Archives down to three quarters of the room, if it is full. Facts that no model rated do not count."""
    used = _tokens([fact for fact in _in_prompt(book) if fact.record.importance])
    path = room.archive_path(today)
    if used <= tokens or book.is_protected(path) or not may_change(path):
        return []
    return room.archive(book, used - tokens * 3 // 4, today, may_change)


def _in_prompt(book: FactBook) -> list[Fact]:
    return [fact for fact in book.facts if fact.status == "active" and fact.day]


def _tokens(facts: Sequence[Fact]) -> int:
    return estimate_tokens("".join(fact.line for fact in facts))


def _age(fact: Fact) -> tuple[bool, str, float]:
    """Orders facts from old to new. A line without a date is newer only than those from summaries."""
    return not is_from_a_summary(fact), fact.day or "", fact.record.stated_at or 0


def _stated_at(fact: Fact, zone: tzinfo) -> float:
    try:
        return (
            fact.record.stated_at or datetime.fromisoformat(fact.day or "").replace(tzinfo=zone).timestamp()
        )
    except ValueError:
        return time.time()

"""Turns statements into operations on facts."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from souveraine.domain.facts import lines, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.statements import Statement
from souveraine.domain.text import estimate_tokens
from souveraine.domain.times import parse_zone
from souveraine_consciousness.common.facts.answer import FactAnswer, FactStep, step_for
from souveraine_consciousness.common.facts.listing import Listing, list_facts
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.facts import prompt
from souveraine_consciousness.passes.facts.answer import Entries, Outdated
from souveraine_consciousness.passes.facts.model_call import Keeper, how_many_fit

_OPERATION_TOKENS = 40
"""What an operation takes in an answer, besides its text."""


def next_batch(keeper: Keeper, waiting: Sequence[Statement]) -> list[Statement]:
    """As many as the answer has room for, if each needs an operation."""
    tokens = min(keeper.answer_tokens * 3 // 4, keeper.room(prompt.ENTER) // 2)
    return list(waiting[: how_many_fit([each.text for each in waiting], tokens, _OPERATION_TOKENS)])


def suggestions(statements: Sequence[Statement]) -> list[FactStep]:
    return [_step(FactAnswer(op="add", text=s.text), Listing(), s, lines.SUGGESTIONS) for s in statements]


def destination(book: FactBook, zone: tzinfo, *, home_allowed: bool) -> str:
    """Where a new fact goes: "" for the human block, or the archive if that block may not be written."""
    if home_allowed and not book.is_protected(book.home):
        return ""
    return room.archive_path(datetime.now(zone).date())


async def judge(
    job: Job, keeper: Keeper, book: FactBook, batch: Sequence[Statement], problems: Sequence[str], path: str
) -> list[FactStep]:
    """Shows the model the statements beside the facts that they may concern."""
    shown = prompt.statements_section(batch, parse_zone(job.agent.config.timezone))
    shown += prompt.problems_section(problems)
    tokens = keeper.room(prompt.ENTER) - estimate_tokens(shown)
    listing = await list_facts(job.backend, job.agent, book, tokens, [each.text for each in batch])
    entries = await keeper.ask(Entries, prompt.ENTER, prompt.facts_section(listing) + shown)
    return steps_for(entries, listing, batch, path)


def steps_for(entries: Entries, listing: Listing, batch: Sequence[Statement], path: str) -> list[FactStep]:
    numbered, steps = dict(enumerate(batch, 1)), []
    outdated = {each.number for each in entries.outdated}
    for answer in entries.operations:
        if answer.op == "add" and answer.message in outdated:
            continue
        steps.append(step := _step(answer, listing, numbered.get(answer.message, batch[0]), path))
        if answer.op == "merge":
            step.fail("statements are not merged into facts: use `add` or `replace`")
        elif answer.op != "rate" and answer.message not in numbered:
            step.fail(f"there is no statement {answer.message}")
    for each in entries.outdated:
        steps += _as_history(each, numbered, path)
    return sorted(steps, key=lambda step: step.operation.stated_at)


def _as_history(outdated: Outdated, numbered: dict[int, Statement], path: str) -> list[FactStep]:
    """Adds the statement at its own time, and retires it at the later one's."""
    old, new = numbered.get(outdated.number), numbered.get(outdated.by)
    answer = FactAnswer(op="add", text=old.text if old else "")
    added = _step(answer, Listing(), old or numbered[1], path)
    if not old or not new or old is new or new.source.stated_at < old.source.stated_at:
        added.fail(f"statement {outdated.by} is not a later one than {outdated.number}")
        return [added]
    retired = _step(FactAnswer(op="retire"), Listing(), new, path)
    retired.operation.targets = [lines.id_of(added.operation.text)]
    return [added, retired]


def _step(answer: FactAnswer, listing: Listing, statement: Statement, path: str) -> FactStep:
    source = statement.source
    return step_for(
        answer,
        listing,
        stated_at=source.stated_at,
        source=source.message_id if statement.exact else "",
        from_history=True,
        path=path,
    )

"""A person's changes to an agent's facts."""

import asyncio
import time
from collections.abc import Callable, Sequence
from datetime import datetime

from souveraine.core.facts import edit_book, load_book, spare_tokens
from souveraine.core.inbox import withdraw_thoughts
from souveraine.domain.facts import editing, lines, operations, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact
from souveraine.domain.facts.operations import Operation
from souveraine.domain.text import clean
from souveraine.domain.times import parse_zone
from souveraine.errors import LastingConflict, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.background import fact_jobs
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.facts import FactUpdate, ForgottenFacts, NewFact
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.fact_listing import described


async def add(context: RequestContext, agent: Agent, new: NewFact) -> Json:
    text, created = editing.wording(clean(new.text)), False

    def edit(book: FactBook) -> list[str]:
        nonlocal created
        created = editing.add(book, text, time.time(), parse_zone(agent.config.timezone))
        if new.pinned:
            editing.pin(book, lines.id_of(text), pinned=True)
        return [text]

    [fact] = await _change(context, agent, edit, "Add a fact", must_be_active=new.pinned)
    return fact | {"created": created}


async def update(context: RequestContext, agent: Agent, fact_id: str, wanted: FactUpdate) -> Json:
    text, outdated = None if wanted.text is None else editing.wording(clean(wanted.text)), ""

    def edit(book: FactBook) -> list[str]:
        nonlocal outdated
        if text:
            outdated = editing.correct(book, fact_id, text, time.time(), parse_zone(agent.config.timezone))
        id_ = lines.id_of(text) if text else fact_id
        if wanted.pinned is not None:
            editing.pin(book, id_, pinned=wanted.pinned)
        return [editing.find(book, id_).text]

    summary = "Correct a fact" if text else "Pin a fact" if wanted.pinned else "Unpin a fact"
    [fact] = await _change(context, agent, edit, summary, must_be_active=bool(wanted.pinned))
    if outdated:
        await withdraw_thoughts(context.gateway, agent, [outdated])
    return fact


async def undo(context: RequestContext, agent: Agent, fact_id: str) -> list[Json]:
    """Returns the facts that are true again."""
    return await _change(context, agent, lambda book: editing.undo(book, fact_id), "Undo a fact")


async def restore(context: RequestContext, agent: Agent, forgotten: ForgottenFacts) -> list[Json]:
    """Only their lines come back, so all that was written since stays. Returns the current ones."""
    files = (await load_book(context.gateway, agent)).files
    memory = await context.gateway.current_memory(agent)
    commits = {str(name): commit for name, commit in forgotten.commits.items()}
    before = FactBook([*files.values(), *await memory.files_before(commits, files)])

    def edit(book: FactBook) -> list[str]:
        if not (back := editing.bring_back(book, before, set(forgotten.fact_ids))):
            raise NotFound("the memory's history no longer holds these facts")
        return [fact.text for fact in back if fact.is_current]

    return await _change(context, agent, edit, "Bring back forgotten facts")


async def accept(context: RequestContext, agent: Agent, fact_id: str) -> Json:
    """Makes a suggestion a fact, with the time and the source that it had."""

    def edit(book: FactBook) -> list[str]:
        record = (suggestion := _take_suggestion(book, fact_id)).record
        operation = Operation(
            kind="add",
            text=suggestion.text,
            importance=record.importance,
            stated_at=record.stated_at or time.time(),
            source=next(iter(record.sources), ""),
        )
        operations.apply(book, operation, parse_zone(agent.config.timezone))
        if not editing.current(book, suggestion.text):
            raise LastingConflict(
                "this has become outdated since it was said; reject it, or add it to a block"
            )
        return [suggestion.text]

    return (await _change(context, agent, edit, "Accept a suggested fact"))[0]


async def reject(context: RequestContext, agent: Agent, fact_id: str) -> None:
    async def edit(book: FactBook) -> None:
        _take_suggestion(book, fact_id)

    await edit_book(context.gateway, agent, edit, actor=context.actor, summary="Reject a suggested fact")


async def _change(
    context: RequestContext,
    agent: Agent,
    edit: Callable[[FactBook], Sequence[str]],
    summary: str,
    *,
    must_be_active: bool = False,
) -> list[Json]:
    """Commits an edit, within the blocks' room. `edit` gives the texts of the facts to show."""
    gateway, today = context.gateway, datetime.now(parse_zone(agent.config.timezone)).date()

    async def edit_and_fit(book: FactBook) -> tuple[FactBook, list[Fact]]:
        texts = set(await asyncio.to_thread(edit, book))
        await asyncio.to_thread(room.fit, book, await spare_tokens(gateway, agent, book), today)
        # The active ones come last, and so stand for a line that is there twice.
        in_order = sorted(book.facts, key=lambda fact: fact.status == "active")
        shown = list({f.id: f for f in in_order if f.is_current and f.text in texts}.values())
        if must_be_active and any(fact.status != "active" for fact in shown):
            raise LastingConflict("the prompt has no room for another pinned fact; unpin or remove one first")
        return book, shown

    book, shown = await edit_book(gateway, agent, edit_and_fit, actor=context.actor, summary=summary)
    await gateway.bus.wake(agent.id, await gateway.store.write(fact_jobs.queue_tidy_up, agent.id))
    return await described(context, agent, book, shown)


def _take_suggestion(book: FactBook, fact_id: str) -> Fact:
    if not (same := book.with_id(fact_id)):
        raise NotFound("this suggestion has been settled or removed in the meantime")
    if not (suggested := [fact for fact in same if fact.status == "suggested"]):
        raise LastingConflict(
            f"this fact is {same[0].status}, and only a suggestion can be accepted or rejected"
        )
    for fact in suggested:
        book.remove(fact)
    # This also drops the record, if no line is left for it.
    book.set_record(suggested[0], suggested[0].record)
    return suggested[0]

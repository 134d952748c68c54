"""Listing an agent's facts, and accepting or rejecting a suggested one."""

import time
from datetime import datetime

from souveraine.core.facts import edit_book, load_book, spare_tokens
from souveraine.domain.facts import operations, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, Status
from souveraine.domain.facts.operations import Operation
from souveraine.domain.times import parse_zone
from souveraine.errors import Conflict, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.background import fact_jobs
from souveraine_gateway.usecases.context import RequestContext


async def list_facts(context: RequestContext, agent: Agent, status: Status | None) -> list[Fact]:
    """A line that stands in two places has one id, and is listed once."""
    found: dict[str, Fact] = {}
    for fact in (await load_book(context.gateway, agent)).facts:
        if status in (None, fact.status) and (fact.id not in found or fact.status == "active"):
            found[fact.id] = fact
    return list(found.values())


async def accept(context: RequestContext, agent: Agent, fact_id: str) -> Fact:
    """Makes a suggestion a fact, with the time and the source that it had."""
    gateway, zone = context.gateway, parse_zone(agent.config.timezone)

    async def edit(book: FactBook) -> Fact:
        record = (suggestion := _take_suggestion(book, fact_id)).record
        operation = Operation(
            kind="add",
            text=suggestion.text,
            importance=record.importance,
            stated_at=record.stated_at or time.time(),
            source=next(iter(record.sources), ""),
        )
        operations.apply(book, operation, zone)
        room.fit(book, await spare_tokens(gateway, agent, book), datetime.now(zone).date())
        if not (saved := [fact for fact in book.with_id(fact_id) if fact.is_current]):
            raise Conflict("this has become outdated since it was said; reject it, or add it to a block")
        return saved[0]

    fact = await edit_book(gateway, agent, edit, actor=context.actor, summary="Accept a suggested fact")
    await gateway.bus.wake(agent.id, await gateway.store.write(fact_jobs.queue_tidy_up, agent.id))
    return fact


async def reject(context: RequestContext, agent: Agent, fact_id: str) -> None:
    async def edit(book: FactBook) -> None:
        _take_suggestion(book, fact_id)

    await edit_book(context.gateway, agent, edit, actor=context.actor, summary="Reject a suggested fact")


def _take_suggestion(book: FactBook, fact_id: str) -> Fact:
    if not (same := book.with_id(fact_id)):
        raise NotFound(f"Fact {fact_id[:80]} not found")
    if not (suggested := [fact for fact in same if fact.status == "suggested"]):
        raise Conflict(f"{fact_id} is {same[0].status}, and only a suggestion can be accepted or rejected")
    for fact in suggested:
        book.remove(fact)
    # This also drops the record, if no line is left for it.
    book.set_record(suggested[0], suggested[0].record)
    return suggested[0]

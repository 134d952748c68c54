"""Listing and counting an agent's facts, each with its sources and what it replaced."""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

from souveraine.core.facts import load_book
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, Status
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.facts import FactQuery, fact_json
from souveraine_gateway.usecases.context import RequestContext


async def list_facts(context: RequestContext, agent: Agent, query: FactQuery) -> list[Json]:
    book = await load_book(context.gateway, agent)
    return await described(context, agent, book, await asyncio.to_thread(_page, book, query))


async def count_facts(context: RequestContext, agent: Agent) -> Json:
    book = await load_book(context.gateway, agent)
    facts = await asyncio.to_thread(lambda: _distinct(book.facts))
    counts = Counter(fact.status for fact in facts)
    return {each: counts[each] for each in get_args(Status)} | {"pinned": sum(f.is_pinned for f in facts)}


async def described(
    context: RequestContext, agent: Agent, book: FactBook, facts: Sequence[Fact]
) -> list[Json]:
    everything = await asyncio.to_thread(lambda: book.facts)
    by_id = {fact.id: fact for fact in everything}
    # The current ones come last, so that a chain of corrections leads to its end.
    in_order = sorted((f for f in everything if f.record.earlier), key=lambda fact: fact.is_current)
    successors = {id_: fact for fact in in_order for id_ in fact.record.earlier if id_ != fact.id}
    behind = {fact.id: [by_id[id_] for id_ in fact.record.earlier if id_ in by_id] for fact in facts}
    shown = [each for f in facts for each in (f, *behind[f.id], successors.get(f.id)) if each]
    sources = list({source for fact in shown for source in fact.record.sources})
    conversations = await context.gateway.store.read(history.conversations_of, agent.id, sources)
    return [
        fact_json(f, conversations, behind[f.id], successors.get(f.id), protected=book.is_protected(f.path))
        for f in facts
    ]


def _page(book: FactBook, query: FactQuery) -> list[Fact]:
    words = _plain(query.search).split()
    facts = _distinct(
        [
            fact
            for fact in book.facts
            if query.status in (None, fact.status) or (query.status == "current" and fact.is_current)
            if query.pinned in (None, fact.is_pinned)
            if not words or all(map(_plain(fact.text).__contains__, words))
        ]
    )
    if query.order_by == "stated_at":
        facts.sort(key=_stated)
    return [each["fact"] for each in query.of([{"id": fact.id, "fact": fact} for fact in facts])]


def _distinct(facts: Sequence[Fact]) -> list[Fact]:
    """A line that stands in two places has one id, and is listed once."""
    found: dict[str, Fact] = {}
    for fact in facts:
        if fact.id not in found or fact.status == "active":
            found[fact.id] = fact
    return list(found.values())


def _stated(fact: Fact) -> str:
    """A line with no time has its day, and one with neither is the oldest."""
    when = fact.record.stated_at
    return datetime.fromtimestamp(when, UTC).isoformat() if when else fact.day or ""


def _plain(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())

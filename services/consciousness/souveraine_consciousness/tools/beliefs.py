"""The belief engine's tools. They are not attached to agents: a turn has them while beliefs are on."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from souveraine.core import search
from souveraine.core.belief_set import BeliefSet
from souveraine.core.memory.search_index import SearchQuery, search_repositories
from souveraine.domain.beliefs.episodes import EPISODES, KEPT
from souveraine.domain.beliefs.notes import KNOWLEDGE, read_notes
from souveraine.domain.beliefs.updates import relevant_to
from souveraine.domain.beliefs.words import share, slug, text_similarity, words
from souveraine.domain.text import one_line
from souveraine.store.conversation import exchanges
from souveraine.v1 import search_pb2 as pb
from souveraine_consciousness.common.beliefs.engine import BeliefEngine
from souveraine_consciousness.common.beliefs.sources import user_sources, web_sources
from souveraine_consciousness.tools.definition import Tool, ToolContext

MOST_WEB_WINDOWS = 3
_BELIEFS, _FACTS, _EPISODES, _MEMORIES = 5, 10, 4, 4


class Recall(BaseModel):
    query: str


class Integrate(BaseModel):
    topic: str
    text: str


async def _integrate(context: ToolContext, arguments: Integrate) -> str:
    """Weighs the exchange's evidence. The agent's text only selects passages; no model is shown it."""
    if context.agent.config.isolated_blocks:
        return "No belief changed. Beliefs are in every conversation, and this one is kept apart."
    backend = context.backend
    exchange, scheduled = await backend.store.read(exchanges.latest, context.conversation_id)
    wanted = words(f"{arguments.topic} {arguments.text}")
    pages = sorted(web_sources(exchange), key=lambda page: -share(wanted, words(page.text)))
    engine = BeliefEngine(backend, context.agent)
    outcomes = [
        await engine.weigh(source, slug(arguments.topic))
        for source in [*user_sources(exchange, scheduled=scheduled), *pages[:MOST_WEB_WINDOWS]]
    ]
    if changed := {belief.path: belief for outcome in outcomes for belief in outcome.changed}:
        shown = (
            f"- {b.line()}" for path, b in changed.items() if context.guard.permits(f"read:memory/{path}")
        )
        return "\n".join(["The evidence was counted.", *shown])
    reasons = dict.fromkeys(outcome.refusal or "it adds nothing to your beliefs" for outcome in outcomes)
    reason = "; ".join(reasons) or "there was none"
    return f"No belief changed. Only what the user or a web page said can count, and {reason}."


async def _recall(context: ToolContext, arguments: Recall) -> str:
    backend, agent, query = context.backend, context.agent, arguments.query
    sources = [pb.SOURCE_USER, pb.SOURCE_ASSISTANT, pb.SOURCE_PASSAGE]
    said, fact_files, episodes = await asyncio.gather(
        search.find_for_model(
            backend, agent, SearchQuery(query, sources, limit=_MEMORIES, excerpt_bytes=search.EXCERPT_BYTES)
        ),
        _files_under(context, [KNOWLEDGE], query, _FACTS),
        _files_under(context, [EPISODES, KEPT], query, _EPISODES),
    )
    belief_set = await BeliefSet.of(backend, agent, [hit.id for hit in fact_files])
    readable = [b for b in belief_set.beliefs.values() if context.guard.permits(f"read:memory/{b.path}")]
    facts = [fact for hit in fact_files for fact in belief_set.read(hit.id, read_notes) or ()]
    facts.sort(key=lambda fact: (-text_similarity(fact.text, query), -fact.mentions))
    memories = search.keep(said.hits, lambda hit: context.guard.permits(search.read_scope(hit)))
    lines = [
        *(f"[belief] {belief.line()}" for belief in relevant_to(query, readable)[:_BELIEFS]),
        *(f"[fact, sources: {fact.mentions}] {fact.text}" for fact in facts[:_FACTS]),
        *(f"[episode] {one_line(hit.text)}" for hit in episodes),
        *search.render_hits(memories, agent),
    ]
    return "\n".join(filter(None, [said.notice, *(lines or ["Nothing found."])]))


async def _files_under(context: ToolContext, folders: Sequence[str], query: str, most: int) -> list[pb.Hit]:
    backend = context.backend
    scopes = [(backend.memory(context.agent), folder) for folder in folders]
    found = await search_repositories(backend.peers, scopes, SearchQuery(query, [pb.SOURCE_FILE], limit=most))
    return [hit for hit in found.hits if context.guard.permits(search.read_scope(hit))]


BELIEF_TOOLS: list[Tool[Any]] = [
    Tool("recall_memory", "Look up your beliefs, facts and past episodes.", Recall, _recall, repeatable=True),
    Tool(
        "integrate_knowledge",
        "Weigh evidence that the user or a web page has just given, and update your beliefs.",
        Integrate,
        _integrate,
        repeatable=True,
        ordered=True,
    ),
]

"""Letta's tools for searching conversations and keeping passages, with its names for their arguments."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator
from pydantic.json_schema import SkipJsonSchema

from souveraine.core import search
from souveraine.core.memory.passage_store import saving_store
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.ids import derived_id
from souveraine.domain.passages import folder_of
from souveraine.domain.times import parse_time
from souveraine.errors import Invalid
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import ACTOR_AGENT, Passage
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.document_access import permitted_hits

USUAL_RESULTS = 8
MAX_RESULTS = 50
MAX_AROUND = 20
_MAX_REPEATS = 200
"""How far a search reads past the hits that the model has seen."""
_AROUND_EXCERPT_BYTES = 2000

_listed = BeforeValidator(lambda value: [value] if value and isinstance(value, str) else value or None)
Tags = Annotated[list[str] | None, _listed]


# Arguments that are seldom needed are understood but not advertised: each costs tokens in every prompt.
class ConversationSearch(BaseModel):
    query: str
    roles: SkipJsonSchema[Annotated[list[Literal["user", "assistant", "tool"]] | None, _listed]] = None
    limit: SkipJsonSchema[int | None] = None
    speaker: str | None = None
    start_date: str | None = None
    end_date: str | None = None
    around: int | None = None


class ArchivalInsert(BaseModel):
    content: str
    tags: SkipJsonSchema[Tags] = None


class ArchivalSearch(BaseModel):
    query: str
    tags: SkipJsonSchema[Tags] = None
    tag_match_mode: SkipJsonSchema[Literal["any", "all"] | None] = None
    top_k: SkipJsonSchema[int | None] = None
    start_datetime: SkipJsonSchema[str | None] = None
    end_datetime: SkipJsonSchema[str | None] = None


async def search_conversations(context: ToolContext, arguments: ConversationSearch) -> str:
    roles: Sequence[str] = arguments.roles or ("user", "assistant", "agent")
    if (speaker := (arguments.speaker or "").strip().lower()) in ("user", "assistant"):
        roles, speaker = [speaker], ""
    around = max(0, min(arguments.around or 0, MAX_AROUND))
    query = SearchQuery(
        arguments.query, [search.ROLES[role] for role in roles], speaker=speaker, around=around
    )
    most = arguments.limit or (1 if around else None)
    return await _search(context, query, most, arguments.start_date, arguments.end_date, context.shown())


async def search_archive(context: ToolContext, arguments: ArchivalSearch) -> str:
    query = SearchQuery(
        query=arguments.query,
        sources=[pb.SOURCE_PASSAGE, pb.SOURCE_FILE, pb.SOURCE_DOCUMENT],
        tags=arguments.tags or (),
        all_tags=arguments.tag_match_mode == "all",
    )
    return await _search(context, query, arguments.top_k, arguments.start_datetime, arguments.end_datetime)


async def insert(context: ToolContext, arguments: ArchivalInsert) -> str:
    if not arguments.content.strip():
        raise Invalid("content is empty")
    passage = Passage(
        id=derived_id("passage", context.agent.id, context.operation_id),
        text=arguments.content,
        tags=arguments.tags,
        created_at=time.time(),
    )
    store = saving_store(context.backend.memory(context.agent), context.agent, ACTOR_AGENT)
    if store.archive_id:
        await context.guard.authorize([f"write:memory/{folder_of(store.archive_id)}"])
    await store.add([passage], context.operation_id)
    return "Archived."


async def _search(
    context: ToolContext,
    query: SearchQuery,
    most: int | None,
    start: str | None,
    end: str | None,
    shown: str = "",
) -> str:
    zone = ZoneInfo(context.agent.config.timezone)
    most = max(1, min(most or USUAL_RESULTS, MAX_RESULTS))
    if query.around:
        query = replace(query, limit=most, excerpt_bytes=_AROUND_EXCERPT_BYTES)
    else:
        repeats = min(sum(line.startswith(("[", "  [")) for line in shown.splitlines()), _MAX_REPEATS)
        query = replace(query, limit=most + repeats, excerpt_bytes=search.EXCERPT_BYTES)
    if start:
        query = replace(query, start=parse_time(start, zone).timestamp())
    if end:
        rest_of_day = timedelta() if ":" in end else timedelta(days=1, milliseconds=-1)
        query = replace(query, end=(parse_time(end, zone) + rest_of_day).timestamp())
    found = await search.find_for_model(context.backend, context.agent, query)
    hits = await permitted_hits(context, found.hits)
    lines = search.render_hits(hits, context.agent, shown=shown, most=most)
    nothing = "Nothing new: what matches is shown above." if hits else "Nothing found."
    return "\n".join(filter(None, [found.notice, *(lines or [nothing])]))


TOOLS: list[Tool[Any]] = [
    Tool(
        name="conversation_search",
        description="Search past conversations. around=N opens N messages each side of the best hit.",
        arguments=ConversationSearch,
        run=search_conversations,
        repeatable=True,
        default=True,
        ordered=True,  # So that each of several searches leaves out what the others found.
        scopes=lambda _: ["read:memory/journal"],
    ),
    Tool(
        name="archival_memory_insert",
        description="Save a fact to your archive.",
        arguments=ArchivalInsert,
        run=insert,
        repeatable=True,
        default=True,
        ordered=True,
        scopes=lambda _: ["write:memory/archive/passages"],
    ),
    Tool(
        name="archival_memory_search",
        description="Search your archive and notes.",
        arguments=ArchivalSearch,
        run=search_archive,
        repeatable=True,
        default=True,
        ordered=True,
        scopes=lambda _: ["read:memory/archive"],
    ),
]

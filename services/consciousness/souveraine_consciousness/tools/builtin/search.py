"""Letta's tools for searching conversations and keeping passages, with its names for their arguments."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator
from pydantic.json_schema import SkipJsonSchema

from souveraine.core import search
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.ids import derived_id
from souveraine.domain.text import one_line
from souveraine.domain.times import parse_time
from souveraine.errors import Invalid
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import ACTOR_AGENT, Passage
from souveraine_consciousness.tools.definition import Tool, ToolContext

USUAL_RESULTS = 8
MAX_RESULTS = 50

_listed = BeforeValidator(lambda value: [value] if value and isinstance(value, str) else value or None)
Tags = Annotated[list[str] | None, _listed]


# Arguments that are seldom needed are understood but not advertised: each costs tokens in every prompt.
class ConversationSearch(BaseModel):
    query: str
    roles: SkipJsonSchema[Annotated[list[Literal["user", "assistant", "tool"]] | None, _listed]] = None
    limit: SkipJsonSchema[int | None] = None
    start_date: SkipJsonSchema[str | None] = None
    end_date: SkipJsonSchema[str | None] = None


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
    sources = [search.ROLES[role] for role in arguments.roles or ("user", "assistant")]
    query = SearchQuery(query=arguments.query, sources=sources)
    return await _search(context, query, arguments.limit, arguments.start_date, arguments.end_date)


async def search_archive(context: ToolContext, arguments: ArchivalSearch) -> str:
    query = SearchQuery(
        query=arguments.query,
        sources=[pb.SOURCE_PASSAGE, pb.SOURCE_FILE],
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
    memory = context.backend.memory(context.agent)
    await memory.add_passages([passage], actor=ACTOR_AGENT, operation_id=context.operation_id)
    return "Archived."


async def _search(
    context: ToolContext, query: SearchQuery, most: int | None, start: str | None, end: str | None
) -> str:
    zone = ZoneInfo(context.agent.config.timezone)
    query = replace(query, limit=max(1, min(most or USUAL_RESULTS, MAX_RESULTS)), excerpts=True)
    if start:
        query = replace(query, start=parse_time(start, zone).timestamp())
    if end:
        rest_of_day = timedelta() if ":" in end else timedelta(days=1, milliseconds=-1)
        query = replace(query, end=(parse_time(end, zone) + rest_of_day).timestamp())
    found = await search.find(context.backend, [context.agent], query)
    hits = (hit for hit in found.hits if context.guard.permits(search.read_scope(hit)))
    lines = [f"[{search.hit_heading(hit, context.agent)}] {one_line(hit.text)}" for hit in hits]
    return "\n".join(filter(None, [found.notice, *(lines or ["Nothing found."])]))


TOOLS: list[Tool[Any]] = [
    Tool(
        name="conversation_search",
        description="Search past conversations.",
        arguments=ConversationSearch,
        run=search_conversations,
        repeatable=True,
        default=True,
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

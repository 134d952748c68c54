"""An agent's archival memory as its custom tools reach it through `client`."""

import time
from datetime import UTC, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from souveraine.core import search
from souveraine.core.letta_shapes import passage_json
from souveraine.core.memory.passage_store import PassageStore, merged_page, saving_store
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.ids import derived_id
from souveraine.domain.passages import FOLDER, folder_of, passage_path
from souveraine.store.db.paging import Page
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import ACTOR_AGENT, Passage
from souveraine_consciousness.tools.definition import ToolContext

_MOST = 1000


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _NewPassage(_Fields):
    text: str = Field(min_length=1)
    tags: list[str] | None = None
    created_at: datetime | None = None


class _Listing(_Fields):
    limit: int = Field(100, ge=1)
    after: str | None = None
    before: str | None = None
    ascending: bool = True
    search: str = ""


class _Search(_Fields):
    query: str
    tags: list[str] | None = None
    tag_match_mode: Literal["any", "all"] = "any"
    top_k: int = Field(5, ge=1)
    start_datetime: datetime | None = None
    end_datetime: datetime | None = None


async def add(context: ToolContext, fields: dict[str, Any]) -> object:
    new = _NewPassage.model_validate(fields)
    store = saving_store(context.backend.memory(context.agent), context.agent, ACTOR_AGENT)
    await context.guard.authorize(
        [f"write:memory/{each}" for each in sorted({FOLDER, folder_of(store.archive_id)})]
    )
    passage = Passage(
        id=derived_id("passage", context.agent.id, context.operation_id),
        text=new.text,
        tags=new.tags,
        created_at=_seconds(new.created_at) if new.created_at else time.time(),
    )
    return [passage_json(one) for one in await store.add([passage], context.operation_id)]


async def listed(context: ToolContext, fields: dict[str, Any]) -> object:
    asked = _Listing.model_validate(fields)
    await context.guard.authorize(["read:memory/archive"])
    shared = context.backend.shared_memory(context.agent.user_id)
    stores = [
        _own(context),
        *(PassageStore(shared, ACTOR_AGENT, one) for one in context.agent.config.archives),
    ]
    page = Page(min(asked.limit, _MOST), asked.after, asked.before, descending=not asked.ascending)
    return [
        passage_json(passage)
        for passage in await merged_page(stores, page, asked.search)
        if context.guard.permits(f"read:memory/{passage_path(passage.id, passage.archive_id)}")
    ]


async def found(context: ToolContext, fields: dict[str, Any]) -> object:
    asked, zone = _Search.model_validate(fields), ZoneInfo(context.agent.config.timezone)
    await context.guard.authorize(["read:memory/archive"])
    start, end = (_seconds(t) if t else None for t in (asked.start_datetime, asked.end_datetime))
    query = SearchQuery(
        asked.query,
        [pb.SOURCE_PASSAGE, pb.SOURCE_FILE],
        limit=min(asked.top_k, _MOST),
        tags=asked.tags or (),
        all_tags=asked.tag_match_mode == "all",
        start=start,
        end=end,
    )
    results = [
        {
            "id": hit.id,
            "content": hit.text,
            "tags": list(hit.tags),
            "timestamp": datetime.fromtimestamp(hit.created_at, zone).isoformat() if hit.created_at else "",
        }
        for hit in (await search.find(context.backend, [context.agent], query)).hits
        if context.guard.permits(search.read_scope(hit))
    ]
    return {"results": results, "count": len(results)}


async def delete(context: ToolContext, _: dict[str, Any], passage_id: str) -> object:
    """Only from where it saves, and from its own memory: it only reads its other archives."""
    store = saving_store(context.backend.memory(context.agent), context.agent, ACTOR_AGENT)
    if not await store.repository.file(passage_path(passage_id, store.archive_id)):
        store = _own(context)
    await context.guard.authorize([f"write:memory/{passage_path(passage_id, store.archive_id)}"])
    await store.delete(passage_id)
    return {"id": passage_id, "deleted": True}


def _own(context: ToolContext) -> PassageStore:
    return PassageStore(context.backend.memory(context.agent), ACTOR_AGENT)


def _seconds(moment: datetime) -> float:
    """A time with no zone is in UTC, as on the gateway's routes."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

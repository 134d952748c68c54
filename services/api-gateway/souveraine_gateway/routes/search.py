import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import Query, Response
from pydantic import Field
from sqlalchemy import Connection

from souveraine.core.memory.search import SearchQuery
from souveraine.core.search import ROLES, find
from souveraine.domain.passages import archive_at
from souveraine.domain.passes import JOURNAL
from souveraine.domain.text import clean
from souveraine.errors import NotFound
from souveraine.store.agent import agents, archives, tasks
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.agent.archives import Archive
from souveraine.store.conversation import runs
from souveraine.store.db.paging import Page
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_SHARED
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.common import MAX_PAGE, Body, Json, Moment, Tags, date

router = new_router("search")

MAX_AGENTS = 100
NOTICE_HEADER = "X-Souveraine-Search-Notice"
_MODES = {"hybrid": pb.SEARCH_MODE_HYBRID, "fts": pb.SEARCH_MODE_KEYWORDS, "vector": pb.SEARCH_MODE_VECTORS}
_MESSAGE_TYPES = {source: f"{role}_message" for role, source in ROLES.items()}
_KEPT = [pb.SOURCE_PASSAGE, pb.SOURCE_FILE, pb.SOURCE_BLOCK]
Limit = Annotated[int, Field(ge=1)]


class Searching(Body):
    search_mode: Literal["hybrid", "fts", "vector"] | None = None

    def request(self, query: str, limit: int, start: datetime | None, end: datetime | None) -> SearchQuery:
        return SearchQuery(
            query=clean(query),
            mode=_MODES[self.search_mode or "hybrid"],
            limit=min(limit, MAX_PAGE),
            start=start.timestamp() if start else None,
            end=end.timestamp() if end else None,
        )


class MessageSearch(Searching):
    query: str
    agent_id: str | None = None
    conversation_id: str | None = None
    roles: list[Literal["user", "assistant", "system"]] | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    limit: Limit | None = None


class TaggedSearch(Searching):
    tags: Tags | None = None
    tag_match_mode: Literal["any", "all"] = "any"

    def request(self, query: str, limit: int, start: datetime | None, end: datetime | None) -> SearchQuery:
        plain = super().request(query, limit, start, end)
        return replace(plain, sources=_KEPT, tags=self.tags or (), all_tags=self.tag_match_mode == "all")


class PassageSearch(TaggedSearch):
    query: str | None = None
    agent_id: str | None = None
    archive_id: str | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    limit: Limit | None = None


class ArchivalSearch(TaggedSearch):
    query: str
    start_datetime: Moment | None = None
    end_datetime: Moment | None = None
    top_k: Limit | None = None


@router.post("/messages/search")
async def search_messages(visit: Visiting, body: MessageSearch, response: Response) -> list[Json]:
    request = body.request(body.query, body.limit or 50, body.start_date, body.end_date)
    request = replace(
        request, sources=[ROLES[role] for role in body.roles or ("user", "assistant", "system")]
    )
    agent_id = body.agent_id
    if body.conversation_id:
        agent, conversation = await visit.conversation(body.conversation_id, agent_id)
        agent_id, request = agent_id or agent.id, replace(request, conversation_id=conversation.id)
    return [
        {
            "id": hit.id,
            "message_id": hit.id,
            "message_type": _MESSAGE_TYPES[hit.source],
            "content": hit.text,
            "name": hit.name or None,
            "created_at": date(hit.created_at),
            "agent_id": hit.repository.owner_id,
            "conversation_id": hit.conversation_id,
            "score": hit.score,
        }
        for hit in await _find(visit, await _agents(visit, agent_id), request, response)
    ]


@router.post("/passages/search")
async def search_passages(visit: Visiting, body: PassageSearch, response: Response) -> list[Json]:
    store, user_id = visit.gateway.store, visit.caller.user_id
    among = await _agents(visit, body.agent_id)
    if body.archive_id:
        among, shared = [], [await store.read(archives.get, user_id, body.archive_id)]
    else:
        shared = [] if body.agent_id else await store.read(archives.of_user, user_id, Page(MAX_AGENTS))
    request = body.request(body.query or "", body.limit or 50, body.start_date, body.end_date)

    return [
        {
            "passage": {
                "id": hit.id,
                "text": hit.text,
                "tags": list(hit.tags),
                "created_at": date(hit.created_at) if hit.HasField("created_at") else None,
                "file_name": None if hit.source == pb.SOURCE_PASSAGE else hit.id,
                "archive_id": archive_at(hit.path) or None,
            },
            "score": hit.score,
            "metadata": {}
            if hit.repository.kind == REPOSITORY_KIND_SHARED
            else {"agent_id": hit.repository.owner_id},
        }
        for hit in await _find(visit, among, request, response, shared)
    ]


@router.get("/agents/{agent_id}/archival-memory/search")
async def search_archival_memory(
    visit: Visiting, agent: OwnedAgent, wanted: Annotated[ArchivalSearch, Query()], response: Response
) -> Json:
    request = wanted.request(wanted.query, wanted.top_k or 5, wanted.start_datetime, wanted.end_datetime)

    zone = ZoneInfo(agent.config.timezone)
    results = [
        {
            "id": hit.id,
            "content": hit.text,
            "tags": list(hit.tags),
            "timestamp": datetime.fromtimestamp(hit.created_at, zone).isoformat()
            if hit.HasField("created_at")
            else "",
        }
        for hit in await _find(visit, [agent], request, response)
    ]
    return {"results": results, "count": len(results)}


@router.get("/agents/{agent_id}/index")
async def index_state(visit: Visiting, agent: OwnedAgent) -> Json:
    # Each stage is counted before the one that it feeds, so nothing can slip between two counts.
    unrecorded = await visit.gateway.store.read(_unrecorded, agent)
    state = await visit.gateway.memory(agent).index_state()
    if agent.config.archives:
        with suppress(NotFound):  # The user's repository is made by its first write.
            shared = await visit.shared_memory.index_state()
            state.unread += shared.unread
            state.unembedded += shared.unembedded
    stalled = state.embedder == "unavailable"
    return {
        "pending": unrecorded + state.unread + (0 if stalled else state.unembedded),
        "unembedded": state.unembedded,
        "embedder": {"model": state.model or None, "state": state.embedder, "detail": state.detail or None},
        "notice": state.notice or None,
    }


@router.post("/agents/{agent_id}/index/rebuild")
async def rebuild_index(visit: Visiting, agent: OwnedAgent) -> Json:
    await visit.gateway.memory(agent).reindex()
    return await index_state(visit, agent)


def _unrecorded(connection: Connection, agent: Agent) -> int:
    active = runs.list_runs(
        connection, agent.user_id, runs.RunFilter([agent.id], active=True), Page(MAX_PAGE)
    )
    return len(active) + tasks.pass_states(connection, agent.id, [JOURNAL.name])[0].lag


async def _agents(visit: Visit, agent_id: str | None) -> list[Agent]:
    """One more than may be searched, if the caller has more."""
    if agent_id:
        return [await visit.agent(agent_id)]
    page = Page(MAX_AGENTS + 1, descending=True)
    return await visit.gateway.store.read(
        agents.list_agents, visit.caller.user_id, AgentFilter(), "last_run_at", page
    )


async def _find(
    visit: Visit,
    among: list[Agent],
    request: SearchQuery,
    response: Response,
    shared: Sequence[Archive] = (),
) -> list[pb.Hit]:
    found = await find(visit.gateway, among[:MAX_AGENTS], request, shared)
    notices = [found.notice]
    if len(among) > MAX_AGENTS:
        notices.append(f"Only the {MAX_AGENTS} agents that ran last were searched; name an agent_id.")
    if notice := " ".join(filter(None, notices)):
        response.headers[NOTICE_HEADER] = json.dumps(notice)[1:-1]  # Printable ASCII.
    return list(found.hits)

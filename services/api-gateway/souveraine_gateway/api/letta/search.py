"""Routes that search messages and passages, and that show and rebuild the index."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Query, Response

from souveraine.core.search import ROLES, citation
from souveraine.domain.ids import derived_id
from souveraine.domain.passages import archive_at
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_SHARED
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.search import ArchivalSearch, MessageSearch, PassageSearch, Searching
from souveraine_gateway.usecases import search

router = new_router("search")


NOTICE_HEADER = "X-Souveraine-Search-Notice"

_MESSAGE_TYPES = {source: f"{role}_message" for role, source in ROLES.items()} | {
    ROLES["agent"]: "system_message"
}


@router.post("/messages/search")
async def search_messages(context: Context, body: MessageSearch, response: Response) -> list[Json]:
    query = body.search_query(body.query, body.limit or 50, body.start_date, body.end_date)
    wanted = {f"{role}_message" for role in body.roles or ("user", "assistant", "system")}
    query = replace(query, sources=[source for source, kind in _MESSAGE_TYPES.items() if kind in wanted])
    found = await search.search_messages(context, query, body.agent_id, body.conversation_id)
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
            **_matched_words(body, hit),
        }
        for hit in _hits(found, response)
    ]


@router.post("/passages/search")
async def search_passages(context: Context, body: PassageSearch, response: Response) -> list[Json]:
    query = body.search_query(body.query or "", body.limit or 50, body.start_date, body.end_date)
    found = await search.search_passages(context, query, body.agent_id, body.archive_id)
    return [
        {
            "passage": {
                "id": hit.id,
                "text": hit.text,
                "tags": list(hit.tags),
                "created_at": date(hit.created_at) if hit.HasField("created_at") else None,
                "file_name": None if hit.source == pb.SOURCE_PASSAGE else hit.id,
                "archive_id": archive_at(hit.path) or None,
                **_document_fields(hit),
            },
            "score": hit.score,
            **_matched_words(body, hit),
            "metadata": {}
            if hit.repository.kind == REPOSITORY_KIND_SHARED
            else {"agent_id": hit.repository.owner_id},
        }
        for hit in _hits(found, response)
    ]


@router.get("/agents/{agent_id}/archival-memory/search")
async def search_archival_memory(
    context: Context, agent: OwnedAgent, wanted: Annotated[ArchivalSearch, Query()], response: Response
) -> Json:
    query = wanted.search_query(wanted.query, wanted.top_k or 5, wanted.start_datetime, wanted.end_datetime)

    found = await search.search_passages(context, query, agent.id)
    zone = ZoneInfo(agent.config.timezone)
    results = [
        {
            "id": hit.id,
            "content": f"[{citation(hit.document)}] {hit.text}" if hit.HasField("document") else hit.text,
            "tags": list(hit.tags),
            "timestamp": datetime.fromtimestamp(hit.created_at, zone).isoformat()
            if hit.HasField("created_at")
            else "",
            **_matched_words(wanted, hit),
        }
        for hit in _hits(found, response)
    ]
    return {"results": results, "count": len(results)}


@router.get("/agents/{agent_id}/index")
async def index_state(context: Context, agent: OwnedAgent) -> Json:
    unrecorded, state = await search.index_state(context, agent)
    stalled = state.embedder == "unavailable"
    return {
        "pending": unrecorded + state.unread + (0 if stalled else state.unembedded),
        "unembedded": state.unembedded,
        "embedder": {"model": state.model or None, "state": state.embedder, "detail": state.detail or None},
        "notice": state.notice or None,
    }


@router.post("/agents/{agent_id}/index/rebuild")
async def rebuild_index(context: Context, agent: OwnedAgent) -> Json:
    await search.rebuild_index(context, agent)
    return await index_state(context, agent)


def _matched_words(asked: Searching, hit: pb.Hit) -> Json:
    return {"matched_words": list(hit.matched_words)} if asked.only_matches else {}


def _document_fields(hit: pb.Hit) -> Json:
    if not hit.HasField("document"):
        return {}
    place = hit.document
    ids = {"id": derived_id("passage", hit.id), "file_id": place.id, "source_id": place.folder_id}
    return {**ids, "file_name": place.name, "metadata": {"page": place.page} if place.page else {}}


def _hits(found: pb.Findings, response: Response) -> Sequence[pb.Hit]:
    """The hits. A notice about the search goes into a header of the response."""
    if found.notice:
        response.headers[NOTICE_HEADER] = json.dumps(found.notice)[1:-1]  # Printable ASCII.
    return found.hits

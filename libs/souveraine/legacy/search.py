"""Searching agents' memories, for routes, tools and turns."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from souveraine.core.backend import Backend
from souveraine.domain.passages import folder_of
from souveraine.legacy.sharing import SHARED_SHARD, shared_repository
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.conversation import history
from souveraine.store.db.schema import conversations
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN
from souveraine.v1.search_pb2_grpc import SearchStub

if TYPE_CHECKING:
    from souveraine.v1.search_pb2_grpc import SearchAsyncStub

ROLES = {
    "user": pb.SOURCE_USER,
    "assistant": pb.SOURCE_ASSISTANT,
    "system": pb.SOURCE_SYSTEM,
    "tool": pb.SOURCE_TOOL,
}
_ROLE_NAMES = {source: role for role, source in ROLES.items()}


def search_service(backend: Backend, shard: int) -> "SearchAsyncStub":
    return SearchStub(backend.peers.shard(shard).channel)


async def find(
    backend: Backend, agents: Sequence[Agent], request: pb.FindRequest, archives: Sequence[Archive] = ()
) -> pb.Findings:
    """The request's scopes and time zone are filled in from the agents, whose archives join `archives`."""
    by_shard: dict[int, list[pb.Scope]] = defaultdict(list)
    for agent in agents:
        by_shard[agent.shard].append(pb.Scope(repository=agent.memory))
    held = {(agent.user_id, archive_id) for agent in agents for archive_id in agent.config.archives}
    if pb.SOURCE_PASSAGE in request.sources:
        for user_id, archive_id in sorted(held | {(archive.user_id, archive.id) for archive in archives}):
            scope = pb.Scope(repository=shared_repository(user_id), folder=folder_of(archive_id))
            by_shard[SHARED_SHARD].append(scope)

    async def ask(shard: int) -> pb.Findings:
        own = pb.FindRequest(scopes=by_shard[shard], timezone=agents[0].config.timezone if agents else "")
        own.MergeFrom(request)
        return await search_service(backend, shard).Find(own)

    answers = await asyncio.gather(*map(ask, by_shard))
    hits = sorted((hit for each in answers for hit in each.hits), key=lambda h: (-h.score, -h.created_at))
    # A deleted conversation stays in the journal for a moment.
    if named := {hit.conversation_id for hit in hits} - {""}:
        hits = await backend.store.read(_still_there, hits, named, request.recalling)
    return pb.Findings(hits=hits[: request.limit], notice=next((a.notice for a in answers if a.notice), ""))


def _still_there(
    connection: Connection, hits: list[pb.Hit], conversation_ids: set[str], recalling: bool
) -> list[pb.Hit]:
    """Without what was withdrawn. Recall also leaves what the provider refused, or it would refuse again."""
    existing = connection.scalars(select(conversations.c.id).where(conversations.c.id.in_(conversation_ids)))
    gone = conversation_ids - set(existing)
    left_out = history.left_out_among(connection, [hit.id for hit in hits])
    hidden = {message_id for message_id, why in left_out.items() if recalling or why == LEFT_OUT_WITHDRAWN}
    return [hit for hit in hits if hit.conversation_id not in gone and hit.id not in hidden]


def read_scope(hit: pb.Hit) -> str:
    return f"read:memory/{hit.path}"


def heading(hit: pb.Hit, agent: Agent) -> str:
    """When it was said and by whom, or where it is kept, for a model to read."""
    if not hit.HasField("created_at"):
        return hit.id
    when = datetime.fromtimestamp(hit.created_at, ZoneInfo(agent.config.timezone))
    who = " ".join(hit.name.split())[:40] or _ROLE_NAMES.get(hit.source, "archived")
    return f"{when:%Y-%m-%d %H:%M} {who}"

"""Searches agents' memories, for routes, tools and turns."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Repository
from souveraine.core.memory.search_index import SearchQuery, search_repositories
from souveraine.domain.passages import folder_of
from souveraine.domain.text import one_line
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.conversation import history
from souveraine.store.db.schema import conversations
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN

ROLES = {
    "user": pb.SOURCE_USER,
    "assistant": pb.SOURCE_ASSISTANT,
    "system": pb.SOURCE_SYSTEM,
    "tool": pb.SOURCE_TOOL,
}
_ROLE_NAMES = {source: role for role, source in ROLES.items()}


async def find(
    backend: Backend, agents: Sequence[Agent], query: SearchQuery, archives: Sequence[Archive] = ()
) -> pb.Findings:
    """Searches the agents' memories. A search for passages also covers their archives, and `archives`."""
    scopes: list[tuple[Repository, str]] = [(backend.memory(agent), "") for agent in agents]
    if pb.SOURCE_PASSAGE in query.sources:
        held = {(agent.user_id, archive_id) for agent in agents for archive_id in agent.config.archives}
        for user_id, archive_id in sorted(held | {(archive.user_id, archive.id) for archive in archives}):
            scopes.append((backend.shared_memory(user_id), folder_of(archive_id)))
    found = await search_repositories(
        backend.peers, scopes, query, agents[0].config.timezone if agents else ""
    )
    hits = list(found.hits)
    # A deleted conversation stays in the journal for a moment.
    if named := {hit.conversation_id for hit in hits} - {""}:
        hits = await backend.store.read(_without_removed, hits, named, query.recalling)
    return pb.Findings(hits=hits[: query.limit], notice=found.notice)


def _without_removed(
    connection: Connection, hits: list[pb.Hit], conversation_ids: set[str], recalling: bool
) -> list[pb.Hit]:
    """Drops deleted and withdrawn hits. Recall also drops what a provider refused, or it would again."""
    existing = connection.scalars(select(conversations.c.id).where(conversations.c.id.in_(conversation_ids)))
    gone = conversation_ids - set(existing)
    left_out = history.left_out_among(connection, [hit.id for hit in hits])
    hidden = {message_id for message_id, why in left_out.items() if recalling or why == LEFT_OUT_WITHDRAWN}
    return [hit for hit in hits if hit.conversation_id not in gone and hit.id not in hidden]


def read_scope(hit: pb.Hit) -> str:
    return f"read:memory/{hit.path}"


def hit_heading(hit: pb.Hit, agent: Agent) -> str:
    """A hit's heading for a model: when it was said and by whom, or its path."""
    if not hit.HasField("created_at"):
        return hit.id
    when = datetime.fromtimestamp(hit.created_at, ZoneInfo(agent.config.timezone))
    who = one_line(hit.name)[:40] or _ROLE_NAMES.get(hit.source, "archived")
    return f"{when:%Y-%m-%d %H:%M} {who}"

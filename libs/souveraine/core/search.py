"""Searches agents' memories, for routes, tools and turns, and renders the hits for a model."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Repository
from souveraine.core.memory.search_index import SearchQuery, search_repositories
from souveraine.core.outdated import mark_outdated, outdated_facts
from souveraine.domain.agent_messages import agent_speaker
from souveraine.domain.blocks import is_isolated
from souveraine.domain.documents import paths
from souveraine.domain.passages import folder_of
from souveraine.domain.text import clip, estimate_tokens, one_line
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import isolated_blocks_of
from souveraine.store.documents import attachments, documents
from souveraine.store.documents.folders import path_of
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN

ROLES = {
    "user": pb.SOURCE_USER,
    "assistant": pb.SOURCE_ASSISTANT,
    "system": pb.SOURCE_SYSTEM,
    "tool": pb.SOURCE_TOOL,
    "agent": pb.SOURCE_AGENT,
}
_ROLE_NAMES = {source: role for role, source in ROLES.items()}
EXCERPT_BYTES = 500


async def find(
    backend: Backend, agents: Sequence[Agent], query: SearchQuery, archives: Sequence[Archive] = ()
) -> pb.Findings:
    """Searches the agents' memories. It covers their folders and archives too, and `archives`."""
    scopes: list[tuple[Repository, str]] = [(backend.memory(agent), "") for agent in agents]
    if pb.SOURCE_PASSAGE in query.sources:
        held = {(agent.user_id, archive_id) for agent in agents for archive_id in agent.config.archives}
        for user_id, archive_id in sorted(held | {(archive.user_id, archive.id) for archive in archives}):
            scopes.append((backend.shared_memory(user_id), folder_of(archive_id)))
    if pb.SOURCE_DOCUMENT in query.sources:
        held = {(agent.user_id, folder_id) for agent in agents for folder_id in agent.config.folders}
        scopes += [
            (backend.shared_memory(user_id), path_of(folder_id)) for user_id, folder_id in sorted(held)
        ]
    found = await search_repositories(
        backend.peers, scopes, query, agents[0].config.timezone if agents else ""
    )
    hits = [hit for hit in found.hits if not is_isolated(hit.path)]
    # A deleted conversation stays in the journal for a moment.
    if named := {hit.conversation_id for hit in hits} - {""}:
        hits = await backend.store.read(_without_removed, hits, named, query.recalling, agents)
    if any(hit.source == pb.SOURCE_DOCUMENT for hit in hits):
        hits = await backend.store.read(with_documents, hits)
    if query.recalling and any(hit.document.attachment for hit in hits):
        hits = await backend.store.read(_without_isolated_attachments, hits, agents)
    return pb.Findings(hits=hits[: query.limit], notice=found.notice)


async def find_for_model(backend: Backend, agent: Agent, query: SearchQuery) -> pb.Findings:
    """As `find`, with a line beside each hit that states an outdated fact."""
    found, outdated = await asyncio.gather(find(backend, [agent], query), outdated_facts(backend, agent))
    if outdated and found.hits:
        await backend.store.read(mark_outdated, found.hits, outdated)
    return found


def _without_removed(
    connection: Connection,
    hits: list[pb.Hit],
    conversation_ids: set[str],
    recalling: bool,
    agents: Sequence[Agent],
) -> list[pb.Hit]:
    """Drops deleted and withdrawn hits. Recall also drops what a provider refused, or it would again.

    Nor does recall carry anything out of a conversation with isolated blocks.
    """
    existing, own = isolated_blocks_of(connection, conversation_ids), _recallable(agents)
    gone = conversation_ids - {id_ for id_, isolated in existing.items() if not recalling or isolated in own}
    left_out = history.left_out_among(connection, [each.id for hit in hits for each in _with_neighbours(hit)])
    hidden = {message_id for message_id, why in left_out.items() if recalling or why == LEFT_OUT_WITHDRAWN}
    return keep(hits, lambda hit: hit.conversation_id not in gone and hit.id not in hidden)


def _without_isolated_attachments(
    connection: Connection, hits: list[pb.Hit], agents: Sequence[Agent]
) -> list[pb.Hit]:
    """Recall brings an attached file only from a conversation whose messages it would bring."""
    digests, own = {hit.document.attachment for hit in hits}, _recallable(agents)
    sent = attachments.sendings(connection, [agent.id for agent in agents], digests)
    allowed = {"", *(digest for digest, isolated in sent if isolated in own)}
    return [hit for hit in hits if hit.document.attachment in allowed]


def _recallable(agents: Sequence[Agent]) -> list[dict[str, str] | None]:
    """The `isolated_blocks` of the conversations that these agents may recall: none, or their own."""
    return [None, *(agent.config.isolated_blocks for agent in agents)]


def with_documents(connection: Connection, hits: Sequence[pb.Hit]) -> list[pb.Hit]:
    """Says which document and page each hit is from. Drops those of deleted or half-read documents."""
    parts = {hit.id: part for hit in hits if (part := paths.part_at(hit.path))}
    known = documents.with_ids(connection, {document_id for document_id, _ in parts.values()})
    for hit in hits:
        document_id, number = parts.get(hit.id, ("", 0))
        if (found := known.get(document_id)) and found.status in documents.READABLE:
            place = hit.document
            place.id, place.name, place.page = found.id, found.name, found.page_of(number)
            place.folder_id, place.folder_name, place.attachment = (
                found.folder_id,
                found.folder_name,
                found.attachment,
            )
    return [hit for hit in hits if hit.source != pb.SOURCE_DOCUMENT or hit.HasField("document")]


def citation(place: pb.DocumentPlace) -> str:
    return f"{place.folder_name}/{place.name}" + (f", page {place.page}" if place.page else "")


def keep(hits: Iterable[pb.Hit], wanted: Callable[[pb.Hit], bool]) -> list[pb.Hit]:
    """The wanted hits. Their unwanted neighbours are removed, in place."""
    kept = list(filter(wanted, hits))
    for side in (side for hit in kept for side in (hit.before, hit.after)):
        for index in reversed(range(len(side))):
            if not wanted(side[index]):
                del side[index]
    return kept


def read_scope(hit: pb.Hit) -> str:
    if hit.HasField("document"):
        return paths.read_scope(f"{hit.document.folder_name}/{hit.document.name}")
    return f"read:memory/{hit.path}"


def render_hits(
    hits: Iterable[pb.Hit], agent: Agent, *, shown: str = "", most: int | None = None, tokens: int = 100_000
) -> list[str]:
    """The lines that a model reads, for recall and for every search tool. Neighbours are indented.

    It leaves out lines that `shown` holds, hits that do not fit in `tokens`, and all after `most` others.
    """
    groups: list[list[str]] = []
    room = tokens
    seen = {line.strip() for line in shown.splitlines()}
    for hit in hits:
        lines = []
        for each in _with_neighbours(hit):
            line = _line(each, agent, tokens)
            if line not in seen:
                lines.append(line if each is hit else f"  {line}")
        if lines and (cost := sum(estimate_tokens(f"{line}\n") for line in lines)) <= room:
            groups.append(lines)
            seen.update(line.strip() for line in lines)
            room -= cost
        if len(groups) == most:
            break
    return [line for lines in groups for line in lines]


def line_sources(hits: Iterable[pb.Hit], agent: Agent, tokens: int) -> dict[str, str]:
    """For the lines of `render_hits`, the ids of their messages, passages and documents."""
    shown = (each for hit in hits for each in _with_neighbours(hit) if each.source != pb.SOURCE_FILE)
    return {_line(each, agent, tokens).strip(): each.document.id or each.id for each in shown}


def _line(hit: pb.Hit, agent: Agent, tokens: int) -> str:
    return quotable(f"[{_heading(hit, agent)}] {clip(hit.text, tokens * 2 // 3)}")


def quotable(text: str) -> str:
    """So that a memory can neither pose as the next one nor close the note that holds it."""
    return one_line(text).replace("</", "<\\/")


def _with_neighbours(hit: pb.Hit) -> list[pb.Hit]:
    return [*hit.before, hit, *hit.after]


def _heading(hit: pb.Hit, agent: Agent) -> str:
    """A hit's heading for a model: when it was said and by whom, or its path."""
    if hit.HasField("document"):
        return f"document {citation(hit.document)}"
    if not hit.HasField("created_at"):
        return hit.id
    when = datetime.fromtimestamp(hit.created_at, ZoneInfo(agent.config.timezone))
    who = one_line(hit.name)[:40] or _ROLE_NAMES.get(hit.source, "archived")
    if hit.source == pb.SOURCE_AGENT:
        who = agent_speaker(hit.name)
    return f"{when:%Y-%m-%d %H:%M} {who}"

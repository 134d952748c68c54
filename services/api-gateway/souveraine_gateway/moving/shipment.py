"""Installs everything that an import brings, or none of it."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from souveraine.core.memory import shards
from souveraine.domain.blocks import shared_path
from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, Forbidden, Invalid, SouveraineError, TooLarge
from souveraine.store.admin import imports
from souveraine.store.admin.imports import Transcript
from souveraine.store.agent import agents, archives, shared_blocks, tasks, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.memfs_pb2 import AgentIdentity, File, GitChoices, Passage
from souveraine_gateway import block_changes
from souveraine_gateway.context import Visit
from souveraine_gateway.shelves import Shelf, archive_shelf, shelves_of
from souveraine_gateway.wire.common import MAX_PAGE


@dataclass
class Arrival:
    agent: Agent
    tags: list[str]
    files: list[File]
    tools: dict[str, bool]
    """By name: whether this agent's calls need approval."""
    transcripts: list[Transcript]
    passages: list[Passage] = field(default_factory=list)
    stale_journals: list[str] = field(default_factory=list)
    """Conversations that the agent's journal names by ids that they no longer have."""
    last_steps: list[Callable[[Connection], None]] = field(default_factory=list)
    """Whatever else belongs in the transaction that admits the agent."""


@dataclass
class Shipment:
    arrivals: list[Arrival] = field(default_factory=list)
    blocks: dict[SharedBlock, File] = field(default_factory=dict)
    archives: dict[Archive, list[Passage]] = field(default_factory=dict)
    tools: dict[str, ToolRecord] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was changed or left behind, for the person who imports."""


MakeMemory = Callable[[Visit, Arrival], Awaitable[AgentIdentity]]


async def _new_memory(visit: Visit, arrival: Arrival) -> AgentIdentity:
    agent = arrival.agent
    git = GitChoices(switches=json.dumps(agent.config.git))
    request = visit.gateway.memory(agent).creation_request(arrival.files, git)
    identity = await shards.create_agent(visit.gateway.peers.shard(agent.shard), request)
    await block_changes.remove_hidden_defaults(visit, agent, list(agent.config.shared_blocks))
    return identity


async def install(visit: Visit, shipment: Shipment, make_memory: MakeMemory = _new_memory) -> None:
    store, arriving = visit.gateway.store, [arrival.agent for arrival in shipment.arrivals]
    await store.write(imports.hide, arriving)
    ids, keys = [agent.id for agent in arriving], []
    try:
        for arrival in shipment.arrivals:
            keys.append((await make_memory(visit, arrival)).public_key)
            await _fill(shelves_of(visit, arrival.agent)[0], arrival.passages)
        for archive, passages in shipment.archives.items():
            await _fill(archive_shelf(visit, archive.id), passages)
        await _write_blocks(visit, shipment.blocks)
        await store.write(_admit, shipment, keys)
    except Exception as error:
        refused = isinstance(error, Invalid | Conflict | TooLarge | Forbidden)
        with suppress(SouveraineError):
            await store.write(imports.abandon, ids, ids[len(keys) :] if refused else [])
        raise
    for agent in arriving:
        await visit.gateway.bus.wake(agent.id, [JOURNAL.name])


async def _fill(shelf: Shelf, passages: Sequence[Passage]) -> None:
    for start in range(0, len(passages), MAX_PAGE):
        await shelf.add(passages[start : start + MAX_PAGE])


async def _write_blocks(visit: Visit, blocks: dict[SharedBlock, File]) -> None:
    """An attempt that failed later may have left some, and a read-only one cannot be written twice."""
    if not blocks:
        return
    files = await visit.shared_memory.files(shared_path(block.id) for block in blocks)
    present = {path: file.body for path, file in files.items()}
    copies = [block_changes.copy_of(block.id, file) for block, file in blocks.items()]
    if missing := [copy for copy in copies if present.get(copy.path) != copy.write]:
        await block_changes.write_shared(visit, "Import shared blocks", missing)


def _admit(connection: Connection, shipment: Shipment, keys: list[bytes]) -> None:
    shared_blocks.add(connection, list(shipment.blocks))
    for archive in shipment.archives:
        archives.add(connection, archive)
    imports.save_tools(connection, list(shipment.tools.values()))
    for arrival, key in zip(shipment.arrivals, keys, strict=True):
        agent = arrival.agent
        imports.admit(connection, agent, key)
        agents.set_tags(connection, agent.id, arrival.tags)
        usable = tools.usable_tools(connection, agent.user_id)
        for name, guarded in arrival.tools.items():
            tool_id = tools.find_tool(usable, name).id
            tools.attach_tools(connection, agent.id, [tool_id])
            tools.set_requires_approval(connection, agent.id, tool_id, guarded or None)
        for conversation_id in arrival.stale_journals:
            tasks.queue(connection, agent.id, conversation_id, [JOURNAL.name], details={"forget": True})
        for transcript in arrival.transcripts:
            imports.add_transcript(connection, transcript)
        for step in arrival.last_steps:
            step(connection)

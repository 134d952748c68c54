"""Installs everything that an import brings, or none of it."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from souveraine.core.memory import shards
from souveraine.core.memory.passage_store import PassageStore
from souveraine.domain.blocks import shared_path
from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, Forbidden, Invalid, SouveraineError, TooLarge
from souveraine.store import Store
from souveraine.store.admin import imports
from souveraine.store.admin.imports import Transcript
from souveraine.store.agent import agents, archives, shared_blocks, tasks, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.memfs_pb2 import AgentIdentity, File, GitChoices, Passage
from souveraine_gateway.schemas.common import MAX_PAGE
from souveraine_gateway.usecases.blocks import copy_of, remove_hidden_defaults, write_shared
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.passages import archive_store, own_store


@dataclass
class PlannedAgent:
    """One agent of an import, with everything that it brings."""

    agent: Agent
    tags: list[str]
    files: list[File]
    tools: dict[str, bool]
    """By name: whether this agent's calls need approval."""
    transcripts: list[Transcript]
    passages: list[Passage] = field(default_factory=list)
    stale_journals: list[str] = field(default_factory=list)
    """Conversations that the agent's journal names by ids that they no longer have."""
    after_memory: Callable[[], Awaitable[None]] | None = None
    """Whatever else is to be written once its repositories exist."""
    last_steps: list[Callable[[Connection], None]] = field(default_factory=list)
    """Whatever else belongs in the transaction that admits the agent."""


@dataclass
class ImportPlan:
    """Everything that an import will write."""

    agents: list[PlannedAgent] = field(default_factory=list)
    blocks: dict[SharedBlock, File] = field(default_factory=dict)
    archives: dict[Archive, list[Passage]] = field(default_factory=dict)
    tools: dict[str, ToolRecord] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was changed or left behind, for the person who imports."""

    @property
    def agent_ids(self) -> list[str]:
        return [planned.agent.id for planned in self.agents]


MakeMemory = Callable[[RequestContext, PlannedAgent], Awaitable[AgentIdentity]]


async def _new_memory(context: RequestContext, planned: PlannedAgent) -> AgentIdentity:
    agent = planned.agent
    git = GitChoices(switches=json.dumps(agent.config.git))
    request = context.gateway.memory(agent).creation_request(planned.files, git)
    identity = await shards.create_agent(context.gateway.peers.shard(agent.shard), request)
    await remove_hidden_defaults(context, agent, list(agent.config.shared_blocks))
    return identity


async def install(context: RequestContext, plan: ImportPlan, make_memory: MakeMemory = _new_memory) -> None:
    """Writes the plan. Its agents stay hidden until one last transaction admits them all."""
    store, new_agents = context.gateway.store, [planned.agent for planned in plan.agents]
    await store.write(imports.begin_import, new_agents)
    ids, keys = plan.agent_ids, []
    try:
        for planned in plan.agents:
            keys.append((await make_memory(context, planned)).public_key)
            await _fill(own_store(context, planned.agent), planned.passages)
            if planned.after_memory:
                await planned.after_memory()
        for archive, passages in plan.archives.items():
            await _fill(archive_store(context, archive.id), passages)
        await _write_blocks(context, plan.blocks)
        for planned in plan.agents:
            await _write_transcripts(store, planned)
        await store.write(_admit, plan, keys)
    except Exception as error:
        refused = isinstance(error, Invalid | Conflict | TooLarge | Forbidden)
        with suppress(SouveraineError):
            await store.write(imports.abandon_import, ids, ids[len(keys) :] if refused else [])
        raise
    for agent in new_agents:
        await context.gateway.bus.wake(agent.id, [JOURNAL.name])


async def _fill(store: PassageStore, passages: Sequence[Passage]) -> None:
    for start in range(0, len(passages), MAX_PAGE):
        await store.add(passages[start : start + MAX_PAGE])


async def _write_blocks(context: RequestContext, blocks: dict[SharedBlock, File]) -> None:
    """Writes the shared blocks that are missing. A failed attempt may have left some, perhaps read-only."""
    if not blocks:
        return
    files = await context.shared_memory.files(shared_path(block.id) for block in blocks)
    present = {path: file.body for path, file in files.items()}
    copies = [copy_of(block.id, file) for block, file in blocks.items()]
    if missing := [copy for copy in copies if present.get(copy.path) != copy.write]:
        await write_shared(context, "Import shared blocks", missing)


async def _write_transcripts(store: Store, planned: PlannedAgent) -> None:
    """In many short transactions, between which everyone else can write."""
    agent_id = planned.agent.id

    def forget(connection: Connection, conversation_id: str) -> None:
        with imports.while_hidden(connection, agent_id):
            tasks.queue(connection, agent_id, conversation_id, [JOURNAL.name], details={"forget": True})

    def add(connection: Connection, piece: Transcript) -> None:
        with imports.while_hidden(connection, agent_id):
            imports.add_transcript(connection, piece)

    for conversation_id in planned.stale_journals:
        await store.write_bulk(forget, conversation_id)
    for transcript in planned.transcripts:
        for piece in transcript.in_pieces():
            await store.write_bulk(add, piece)


def _admit(connection: Connection, plan: ImportPlan, keys: list[bytes]) -> None:
    shared_blocks.add(connection, list(plan.blocks))
    for archive in plan.archives:
        archives.add(connection, archive)
    imports.save_tools(connection, list(plan.tools.values()))
    for planned, key in zip(plan.agents, keys, strict=True):
        agent = planned.agent
        imports.finish_import(connection, agent, key)
        agents.set_tags(connection, agent.id, planned.tags)
        usable = tools.usable_tools(connection, agent.user_id)
        for name, guarded in planned.tools.items():
            tool_id = tools.find_tool(usable, name).id
            tools.attach_tools(connection, agent.id, [tool_id])
            tools.set_requires_approval(connection, agent.id, tool_id, guarded or None)
        for step in planned.last_steps:
            step(connection)

"""Finding a user's blocks: the shared ones, and those that are files of one agent."""

import math
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from souveraine.core.block_labels import held_block_id, isolated_block_id, labelled_blocks, shown_label
from souveraine.core.memory import shards
from souveraine.domain.blocks import BLOCK_PATTERNS, shared_path
from souveraine.errors import Damaged, NotFound
from souveraine.store.agent import holder_index, identities, shared_blocks
from souveraine.store.agent.agents import Agent, find_agents
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.conversation.conversations import isolating_conversations
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.blocks import (
    NOT_FILES,
    BlockQuery,
    agent_prefix,
    block_json,
)
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.agent_state import block_files
from souveraine_gateway.usecases.context import RequestContext

_HOMES_AT_ONCE = 200


@dataclass(frozen=True)
class Block:
    """A block with its file. `home` is the agent whose own it is, or its record if it is shared."""

    id: str
    label: str
    file: File
    home: Agent | SharedBlock

    @property
    def position(self) -> tuple[float, str]:
        """The key by which lists are sorted. An agent's own blocks count as made with the agent."""
        return self.home.created_at, self.id

    def json(self) -> Json:
        return block_json(self.id, self.label, self.file)


async def blocks_of(context: RequestContext, agent: Agent) -> list[Block]:
    """Every block that the agent holds, in the order of its prompt."""
    blocks = []
    for label, file in (await block_files(context.gateway, agent)).items():
        identifier = held_block_id(agent, label)
        shared = await _shared(context, identifier) if label in agent.config.shared_blocks else None
        blocks.append(Block(identifier, label, file, shared or agent))
    return blocks


async def find_block(context: RequestContext, block_id: str) -> Block:
    user_id, gateway = context.caller.user_id, context.gateway
    if (shared := await _shared(context, block_id)) and (
        file := await context.shared_memory.file(shared_path(block_id))
    ):
        return Block(block_id, shared.label, file, shared)
    for agent_id in await gateway.store.read(
        shared_blocks.agents_with_id_prefix, user_id, agent_prefix(block_id)
    ):
        for block in await blocks_of(context, agent := await context.agent(agent_id)):
            if block.id == block_id:
                return block
        if copy := await _isolated(context, agent, block_id):
            return copy
    raise NotFound(f"Block {block_id} not found")


async def list_blocks(context: RequestContext, query: BlockQuery) -> list[Block]:
    return await _page_of_blocks(context, query)


async def count_blocks(context: RequestContext, query: BlockQuery) -> int:
    return sum([1 async for _ in _each_block(context, query, with_text=bool(query.value_search))])


async def holder_ids(context: RequestContext, block_id: str) -> list[str]:
    """The ids of the agents that hold the block."""
    home = (await find_block(context, block_id)).home
    if isinstance(home, Agent):
        return [home.id]
    return await context.gateway.store.read(shared_blocks.holders, home)


async def find_labelled_block(context: RequestContext, agent: Agent, label: str) -> Block:
    held = await blocks_of(context, agent)
    blocks = {block.label: block for block in held}
    blocks |= {shown_label(block.label, block.file): block for block in held}
    if block := blocks.get(label) or blocks.get(label.removeprefix("system/")):
        return block
    raise NotFound(f"Block {label} not found for agent {agent.id}")


async def _page_of_blocks(context: RequestContext, query: BlockQuery) -> list[Block]:
    page, found = query.page(), []
    start, end = (page.before, None) if page.backwards else (page.after, page.before)
    first, last = [await _position(context, cursor) if cursor else None for cursor in (start, end)]
    downwards = page.downwards
    async for block in _each_block(context, query, first, downwards=downwards):
        if last and (block.position <= last if downwards else block.position >= last):
            break
        found.append(block)
        if len(found) == page.offset + page.limit:
            break
    return found[page.offset :][:: -1 if page.backwards else 1]


async def _each_block(
    context: RequestContext,
    query: BlockQuery,
    beyond: tuple[float, str] | None = None,
    *,
    downwards: bool = False,
    with_text: bool = True,
) -> AsyncIterator[Block]:
    """The caller's blocks that match, by position. A memory is opened only for the text of such a block."""
    store, user_id = context.gateway.store, context.caller.user_id
    chosen = await store.read(identities.chosen_blocks, user_id, query.identities())
    holders: dict[str, list[str]] = {}

    def wanted(block: Block) -> bool:
        if chosen is not None and block.id not in chosen:
            return False
        if isinstance(block.home, SharedBlock):
            return query.matches(block.json(), len(holders[block.id]))
        return query.matches(
            {"project_id": block.home.config.client_data.get("project_id")} | block.json(), 1
        )

    async for homes in _homes(context, chosen, beyond, query.page().limit, downwards=downwards):
        shared = [home for home in homes if isinstance(home, SharedBlock)]
        held = await _own_headers(context, [home for home in homes if isinstance(home, Agent)])
        if shared:
            held |= await _with_files(context, shared)
            holders = await store.read(holder_index.holders_by_id, user_id, [block.id for block in shared])
        for home in homes:
            blocks = [block for block in held.get(home.id, ()) if wanted(block)]
            if blocks and with_text and isinstance(home, Agent):
                blocks = [block for block in await _own_blocks(context, home) if wanted(block)]
            for block in sorted(blocks, key=lambda block: block.id, reverse=downwards):
                is_beyond = not beyond or (block.position < beyond if downwards else block.position > beyond)
                if is_beyond and query.value_search.casefold() in block.file.body.casefold():
                    yield block


async def _homes(
    context: RequestContext,
    chosen: set[str] | None,
    beyond: tuple[float, str] | None,
    at_once: int,
    *,
    downwards: bool,
) -> AsyncIterator[list[Agent | SharedBlock]]:
    """In order and in batches, the agents and shared blocks among which to look."""
    store, user_id = context.gateway.store, context.caller.user_id
    if chosen is not None:
        found = await store.read(_homes_of, user_id, chosen)
        found.sort(key=lambda home: (home.created_at, home.id), reverse=downwards)
        for start in range(0, len(found), _HOMES_AT_ONCE):
            yield found[start : start + _HOMES_AT_ONCE]
        return
    # The cursor's home may have further blocks, so its own time counts.
    reached = math.nextafter(beyond[0], math.inf if downwards else -math.inf) if beyond else None
    next_homes = partial(shared_blocks.next_homes, downwards=downwards)
    while homes := await store.read(next_homes, user_id, reached, min(at_once, _HOMES_AT_ONCE)):
        reached, at_once = homes[-1].created_at, 2 * at_once
        yield homes


def _homes_of(connection: Connection, user_id: str, block_ids: set[str]) -> list[Agent | SharedBlock]:
    shared = [block for each in block_ids if (block := shared_blocks.find(connection, user_id, each))]
    agent_ids = [
        agent_id
        for prefix in set(map(agent_prefix, block_ids))
        for agent_id in shared_blocks.agents_with_id_prefix(connection, user_id, prefix)
    ]
    return [*shared, *find_agents(connection, agent_ids)]


async def _with_files(context: RequestContext, shared: Sequence[SharedBlock]) -> dict[str, list[Block]]:
    files: dict[str, File] = {}
    with suppress(Damaged):  # The list of agents and `doctor` name it. The other blocks can still be listed.
        files = await context.shared_memory.files(shared_path(block.id) for block in shared)
    return {
        block.id: [Block(block.id, block.label, files[shared_path(block.id)], block)]
        for block in shared
        if shared_path(block.id) in files
    }


async def _own_headers(context: RequestContext, agents: Sequence[Agent]) -> dict[str, list[Block]]:
    """By agent, its own blocks without their text."""
    gateway, held = context.gateway, {}
    for shard in {agent.shard for agent in agents}:
        there = {agent.id: agent for agent in agents if agent.shard == shard}
        for agent_id, headers in (await shards.block_headers(gateway.peers.shard(shard), there)).items():
            held[agent_id] = _own_among(there[agent_id], headers.files)
    return held


async def _own_blocks(context: RequestContext, agent: Agent) -> list[Block]:
    with suppress(NotFound, Damaged):
        return _own_among(
            agent, (await context.gateway.memory(agent).own.read(patterns=BLOCK_PATTERNS)).files
        )
    return []


def _own_among(agent: Agent, files: Iterable[File]) -> list[Block]:
    return [
        Block(held_block_id(agent, label), label, file, agent)
        for label, file in labelled_blocks(agent, files).items()
        if label not in agent.config.shared_blocks and label not in NOT_FILES
    ]


async def _position(context: RequestContext, block_id: str) -> tuple[float, str]:
    deleted = await context.gateway.store.read(shared_blocks.deleted_position, block_id)
    return (await find_block(context, block_id)).position if deleted is None else (deleted, block_id)


async def _isolated(context: RequestContext, agent: Agent, wanted_id: str) -> Block | None:
    for conversation in await context.gateway.store.read(isolating_conversations, agent.id):
        for label, path in conversation.isolated_blocks.items():
            if isolated_block_id(agent.id, path) == wanted_id:
                file = await context.gateway.memory(agent).file(path)
                return Block(wanted_id, label, file, agent) if file else None
    return None


async def _shared(context: RequestContext, block_id: str) -> SharedBlock | None:
    return await context.gateway.store.read(shared_blocks.find, context.caller.user_id, block_id)

"""Finding a user's blocks: the shared ones, and those that are files of one agent."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from souveraine.core.block_labels import held_block_id, isolated_block_id, shown_label
from souveraine.domain.blocks import SHARED_BLOCKS, shared_path
from souveraine.errors import Damaged, NotFound
from souveraine.store.agent import identities, shared_blocks
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.conversation.conversations import isolating_conversations
from souveraine.store.db.paging import Page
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
    for _, agent_id in await gateway.store.read(
        shared_blocks.agents_with_id_prefix, user_id, agent_prefix(block_id)
    ):
        for block in await blocks_of(context, agent := await context.agent(agent_id)):
            if block.id == block_id:
                return block
        if copy := await _isolated(context, agent, block_id):
            return copy
    raise NotFound(f"Block {block_id} not found")


async def list_blocks(context: RequestContext, query: BlockQuery) -> list[Block]:
    return await _page_of_blocks(context, query.page(), await _block_filter(context, query))


async def count_blocks(context: RequestContext, query: BlockQuery) -> int:
    wanted = await _block_filter(context, query)
    return sum([wanted(block) async for block in _each_block(context)])


async def holder_ids(context: RequestContext, block_id: str) -> list[str]:
    """The ids of the agents that hold the block."""
    home = (await find_block(context, block_id)).home
    if isinstance(home, Agent):
        return [home.id]
    return (await context.gateway.store.read(shared_blocks.holders, home.user_id))[block_id]


async def find_labelled_block(context: RequestContext, agent: Agent, label: str) -> Block:
    held = await blocks_of(context, agent)
    blocks = {block.label: block for block in held}
    blocks |= {shown_label(block.label, block.file): block for block in held}
    if block := blocks.get(label) or blocks.get(label.removeprefix("system/")):
        return block
    raise NotFound(f"Block {label} not found for agent {agent.id}")


async def _block_filter(context: RequestContext, query: BlockQuery) -> Callable[[Block], bool]:
    store, user_id = context.gateway.store, context.caller.user_id
    holders = await store.read(shared_blocks.holders, user_id)
    chosen = await store.read(identities.chosen_blocks, user_id, query.identities())

    def wanted(block: Block) -> bool:
        if chosen is not None and block.id not in chosen:
            return False
        if isinstance(block.home, SharedBlock):
            return query.matches(block.json(), len(holders[block.id]))
        return query.matches(
            {"project_id": block.home.config.client_data.get("project_id")} | block.json(), 1
        )

    return wanted


async def _page_of_blocks(
    context: RequestContext, page: Page, wanted: Callable[[Block], bool]
) -> list[Block]:
    start, end = (page.before, None) if page.backwards else (page.after, page.before)
    found: list[Block] = []
    edge = await _position(context, start) if start else None
    async for block in _each_block(context, edge, downwards=page.descending != page.backwards):
        if block.id == end:
            break
        found += [block] if wanted(block) else []
        if len(found) == page.offset + page.limit:
            break
    return found[page.offset :][:: -1 if page.backwards else 1]


async def _each_block(
    context: RequestContext, beyond: tuple[float, str] | None = None, *, downwards: bool = False
) -> AsyncIterator[Block]:
    """The caller's blocks by position. An agent's memory is read only when it is reached."""
    user_id, gateway = context.caller.user_id, context.gateway
    shared = {block.id: block for block in await gateway.store.read(shared_blocks.of_user, user_id)}
    files: dict[str, File] = {}
    with suppress(Damaged):  # The list of agents and `doctor` name it. The other blocks can still be listed.
        files = await context.shared_memory.files(patterns=[SHARED_BLOCKS])
    homes = await gateway.store.read(shared_blocks.agents_with_id_prefix, user_id)
    homes += [(block.created_at, block.id) for block in shared.values() if shared_path(block.id) in files]
    for created_at, home in sorted(homes, reverse=downwards):
        if beyond and (created_at > beyond[0] if downwards else created_at < beyond[0]):
            continue
        if home in shared:
            blocks = [Block(home, shared[home].label, files[shared_path(home)], shared[home])]
        else:
            blocks = await _own_files(context, home)
        for block in sorted(blocks, key=lambda block: block.id, reverse=downwards):
            if not beyond or (block.position < beyond if downwards else block.position > beyond):
                yield block


async def _own_files(context: RequestContext, agent_id: str) -> list[Block]:
    with suppress(NotFound, Damaged):
        held = await blocks_of(context, await context.agent(agent_id))
        return [block for block in held if isinstance(block.home, Agent) and block.label not in NOT_FILES]
    return []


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

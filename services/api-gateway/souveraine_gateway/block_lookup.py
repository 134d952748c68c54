"""Finding a user's blocks: the shared ones, and those that are files of one agent."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from souveraine.domain.blocks import SHARED_BLOCKS, shared_path
from souveraine.errors import Damaged, NotFound
from souveraine.store.agent import shared_blocks
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.db.paging import Page
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.agent_state import block_files
from souveraine_gateway.context import Visit
from souveraine_gateway.wire.blocks import NOT_FILES, agent_prefix, block_json, held_block_id
from souveraine_gateway.wire.common import Json


@dataclass(frozen=True)
class Block:
    id: str
    label: str
    file: File
    home: Agent | SharedBlock

    @property
    def position(self) -> tuple[float, str]:
        """An agent's own blocks count as made with it."""
        return self.home.created_at, self.id

    def json(self) -> Json:
        return block_json(self.id, self.label, self.file)


async def blocks_of(visit: Visit, agent: Agent) -> list[Block]:
    """Every block that the agent holds, in the order of its prompt."""
    blocks = []
    for label, file in (await block_files(visit.gateway, agent)).items():
        identifier = held_block_id(agent, label)
        shared = await _shared(visit, identifier) if label in agent.config.shared_blocks else None
        blocks.append(Block(identifier, label, file, shared or agent))
    return blocks


async def find_block(visit: Visit, block_id: str) -> Block:
    user_id, gateway = visit.caller.user_id, visit.gateway
    if (shared := await _shared(visit, block_id)) and (
        file := await visit.shared_memory.file(shared_path(block_id))
    ):
        return Block(block_id, shared.label, file, shared)
    for _, agent_id in await gateway.store.read(
        shared_blocks.agents_beginning, user_id, agent_prefix(block_id)
    ):
        for block in await blocks_of(visit, await visit.agent(agent_id)):
            if block.id == block_id:
                return block
    raise NotFound(f"Block {block_id} not found")


async def page_of_blocks(visit: Visit, page: Page, wanted: Callable[[Block], bool]) -> list[Block]:
    start, end = (page.before, None) if page.backwards else (page.after, page.before)
    found: list[Block] = []
    edge = await _position(visit, start) if start else None
    async for block in each_block(visit, edge, downwards=page.descending != page.backwards):
        if block.id == end:
            break
        found += [block] if wanted(block) else []
        if len(found) == page.offset + page.limit:
            break
    return found[page.offset :][:: -1 if page.backwards else 1]


async def each_block(
    visit: Visit, beyond: tuple[float, str] | None = None, *, downwards: bool = False
) -> AsyncIterator[Block]:
    """By position. An agent's memory is read only when its turn comes, so a page reads a few."""
    user_id, gateway = visit.caller.user_id, visit.gateway
    shared = {block.id: block for block in await gateway.store.read(shared_blocks.of_user, user_id)}
    files: dict[str, File] = {}
    with suppress(Damaged):  # The list of agents and `doctor` name it. The other blocks can still be listed.
        files = await visit.shared_memory.files(patterns=[SHARED_BLOCKS])
    homes = await gateway.store.read(shared_blocks.agents_beginning, user_id)
    homes += [(block.created_at, block.id) for block in shared.values() if shared_path(block.id) in files]
    for created_at, home in sorted(homes, reverse=downwards):
        if beyond and (created_at > beyond[0] if downwards else created_at < beyond[0]):
            continue
        if home in shared:
            blocks = [Block(home, shared[home].label, files[shared_path(home)], shared[home])]
        else:
            blocks = await _own_files(visit, home)
        for block in sorted(blocks, key=lambda block: block.id, reverse=downwards):
            if not beyond or (block.position < beyond if downwards else block.position > beyond):
                yield block


async def _own_files(visit: Visit, agent_id: str) -> list[Block]:
    with suppress(NotFound, Damaged):
        held = await blocks_of(visit, await visit.agent(agent_id))
        return [block for block in held if isinstance(block.home, Agent) and block.label not in NOT_FILES]
    return []


async def _position(visit: Visit, block_id: str) -> tuple[float, str]:
    deleted = await visit.gateway.store.read(shared_blocks.deleted_position, block_id)
    return (await find_block(visit, block_id)).position if deleted is None else (deleted, block_id)


async def _shared(visit: Visit, block_id: str) -> SharedBlock | None:
    return await visit.gateway.store.read(shared_blocks.find, visit.caller.user_id, block_id)

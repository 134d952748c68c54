"""Writes that may reach a memory's blocks, which may grow only while prompts have room for them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from souveraine.core.backend import Backend
from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.core.memory.repository import Actor
from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.domain.blocks import ROOT_INDEX, block_tokens, blocks_in, path_of, root_layout_path
from souveraine.errors import NotFound, SouveraineError
from souveraine.store.agent import holder_index
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.conversation.conversations import default_conversation_id, get_conversation
from souveraine.v1.memfs_pb2 import BlockRoom, Change, WriteResponse

_MEASURING_SECONDS = 5
_HOLDERS_MEASURED = 32


async def block_room(backend: Backend, agent: Agent, conversation_id: str = "") -> BlockRoom | None:
    """How much the agent's blocks may still grow, by the conversation's next prompt.

    None if that cannot be told now. Memory must stay writable then, and a prompt that is too large is cut.
    """
    with suppress(SouveraineError, TimeoutError):
        async with asyncio.timeout(_MEASURING_SECONDS):
            conversation_id = conversation_id or default_conversation_id(agent.id)
            conversation = await backend.store.read_small(get_conversation, conversation_id)
            now = await estimate_prompt(backend.store, SystemPromptBuilder(backend), agent, conversation)
        used = block_tokens(blocks_in(now.system_prompt.memory.files).values())
        allowed = now.system_prompt.whole_budget(now.tools).block_allowance(used)
        return BlockRoom(
            tokens=max(0, allowed - used),
            agent_name=agent.name,
            window=now.budget.window,
            shared_labels=agent.config.shared_blocks,
        )
    return None


async def shared_block_room(
    backend: Backend, user_id: str, block_ids: Sequence[str], own: BlockRoom | None = None
) -> BlockRoom | None:
    """The least room that a holder of these blocks has."""
    holders = await backend.store.read(holder_index.holders_by_id, user_id, block_ids) if block_ids else {}
    rooms = [own]
    for agent_id in list({each: None for one in block_ids for each in holders[one]})[:_HOLDERS_MEASURED]:
        with suppress(NotFound):
            rooms.append(await block_room(backend, await backend.store.read_small(get_agent, agent_id)))
    return min(filter(None, rooms), key=lambda room: room.tokens, default=None)


async def write_memory(
    backend: Backend,
    agent: Agent,
    changes: Sequence[Change],
    *,
    actor: Actor,
    summary: str,
    operation_id: str = "",
    conversation_id: str = "",
) -> WriteResponse:
    """As `AgentMemory.write`, for changes that may reach a block: it keeps the blocks within their room.

    `agent` may have been read before one of its blocks was shared.
    """
    paths = [change.move_to or change.path for change in changes if not change.delete]
    blocks = [
        p for p in paths if p.startswith("system/") or root_layout_path(f"system/{p}") == p or p == ROOT_INDEX
    ]
    present = await backend.memory(agent).own.files(blocks) if blocks else {}
    # Sharing records a block in the store before it removes the file, so the store is read second.
    agent = await backend.current_agent(agent)
    room = None
    if blocks:
        shared = [id_ for label, id_ in agent.config.shared_blocks.items() if path_of(label) in blocks]
        room = await block_room(backend, agent, conversation_id)
        if room := await shared_block_room(backend, agent.user_id, shared, room):
            room.shared_labels[:] = list(agent.config.shared_blocks)

    async def write(memory: AgentMemory) -> WriteResponse:
        return await memory.write(
            changes, actor=actor, summary=summary, operation_id=operation_id, block_room=room
        )

    if not present:
        return await write(backend.memory(agent))
    # If a block is shared in the meantime, this must not create its file again.
    for change in changes:
        change.if_exists = change.path in present
    with suppress(NotFound):
        return await write(backend.memory(agent))
    for change in changes:
        change.if_exists = False
    return await write(await backend.current_memory(agent))

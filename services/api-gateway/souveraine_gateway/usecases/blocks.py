"""Creating, editing, attaching and deleting blocks.

When a block moves, its text is written to the new place before it is removed from the old.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.block_labels import set_original_label, shown_label
from souveraine.core.block_writes import block_room, shared_block_room, write_memory
from souveraine.domain.blocks import (
    DEFAULT_LIMIT,
    MANDATE_LABEL,
    MANDATE_PATH,
    ROOT_INDEX,
    TREE_LABEL,
    block_tokens,
    candidate_paths,
    check_block_room,
    is_isolated,
    is_untouched_default,
    locate_block,
    merged_block,
    path_of,
    shared_path,
)
from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, Outdated
from souveraine.store.agent import identities, shared_blocks
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.db.paging import add_tombstone
from souveraine.v1.memfs_pb2 import BlockRoom, Change, File
from souveraine_gateway.schemas.blocks import NOT_FILES, BlockUpdate, NewBlock, shareable, unused_block_id
from souveraine_gateway.usecases.block_lookup import Block, blocks_of, find_block
from souveraine_gateway.usecases.context import RequestContext

_SHARING_ATTEMPTS = 5


async def create_block(context: RequestContext, body: NewBlock) -> Block:
    block = SharedBlock(new_id("block"), context.caller.user_id, shareable(body.label))
    change = Change(path=shared_path(block.id), write=body.value, frontmatter=body.frontmatter())
    await write_shared(context, f"Create block {block.label}", [change])
    await context.gateway.store.write(shared_blocks.add, [block])
    return await find_block(context, block.id)


async def update_block(context: RequestContext, block: Block, body: BlockUpdate) -> Block:
    if context.seen and context.seen["value"] != block.json()["value"]:
        raise Outdated("the block has changed")
    try:
        return await _update_block(context, block, body)
    except Conflict as error:
        if context.seen and (await find_block(context, block.id)).file.version != block.file.version:
            raise Outdated("the block has changed") from error
        raise


async def _update_block(context: RequestContext, block: Block, body: BlockUpdate) -> Block:
    shown, home = shown_label(block.label, block.file), block.home
    asked = None if body.label == shown else body.label
    label = (asked or block.label).removeprefix("system/")
    drops_original = bool(asked) and shown != block.label
    if TREE_LABEL in (block.label, label):
        raise Forbidden(f"{TREE_LABEL} is read-only: it shows the files that exist")
    if label != block.label and is_isolated(block.file.path):
        raise Invalid("a conversation's isolated block cannot be renamed")
    if label != block.label and MANDATE_LABEL in (block.label, label):
        raise Invalid(f"{MANDATE_LABEL} is Aster's mandate: no block can be renamed from or to it")
    edit = Change(path=block.file.path, frontmatter=body.frontmatter())
    if context.seen:
        edit.if_version = block.file.version
    if body.value is not None:
        edit.write = body.value
    if isinstance(home, SharedBlock):
        if drops_original:
            set_original_label(edit.frontmatter, None)
        await _update_shared(context, home, edit, label)
    elif _is_mandate(block):
        subconscious = context.gateway.memory(home).subconscious
        await subconscious.write([edit], actor=context.actor, summary=f"Update block {label}")
    elif label == block.label:
        await write_memory(
            context.gateway, home, [edit], actor=context.actor, summary=f"Update block {label}"
        )
        if drops_original and not is_isolated(block.file.path):
            await context.gateway.store.write(shared_blocks.pin_own_ids, home.id, {label: block.id})
    elif label in home.config.shared_blocks:
        raise shared_blocks.label_taken(home, label)
    else:
        move = Change(path=edit.path, move_to=(await _own_file(context, home, label)).path)
        summary = f"Rename block {block.label}"
        await write_memory(context.gateway, home, [edit, move], actor=context.actor, summary=summary)
        ids = {label: block.id, block.label: unused_block_id(home.id)}
        await context.gateway.store.write(shared_blocks.pin_own_ids, home.id, ids)
    return await find_block(context, block.id)


async def delete_block(context: RequestContext, block: Block) -> None:
    _check_movable(context, block)
    summary, store = f"Delete block {block.label}", context.gateway.store
    if isinstance(block.home, Agent):
        await _write_own(context, block.home, summary, [Change(path=block.file.path, delete=True)])
        await store.write(shared_blocks.pin_own_ids, block.home.id, {block.label: block.id})
        await store.write(add_tombstone, block.id, block.home.created_at)
    else:
        await store.write(shared_blocks.remove, block.home)
        await write_shared(context, summary, [Change(path=shared_path(block.id), delete=True)])
    await store.write(identities.unlink_block, block.id)


async def attach_block(context: RequestContext, agent: Agent, block: Block) -> None:
    held = await blocks_of(context, agent)
    if all(other.id != block.id for other in held):
        _check_label_free(agent, held, block.label)
        await _check_room(context, agent, [block], [other for other in held if other.label == block.label])
        await context.gateway.store.write(shared_blocks.attach, agent.id, await share_block(context, block))
    if isinstance(block.home, SharedBlock) or block.home.id != agent.id:
        await remove_hidden_defaults(context, agent, [block.label])


async def detach_block(context: RequestContext, agent: Agent, block_id: str) -> None:
    block = next((block for block in await blocks_of(context, agent) if block.id == block_id), None)
    if block is None:
        raise NotFound(f"Block {block_id} not found for agent {agent.id}")
    await share_block(context, block)
    await context.gateway.store.write(shared_blocks.detach, agent.id, block_id)


@dataclass(frozen=True)
class BlockSwap:
    """The blocks that an agent is to gain and to lose. All of them have been checked."""

    attached: Sequence[Block] = ()
    detached: Sequence[Block] = ()

    @property
    def unshared(self) -> list[Block]:
        """The blocks that must first move out of an agent's own memory."""
        return [block for block in (*self.attached, *self.detached) if isinstance(block.home, Agent)]

    def record(self, connection: Connection, agent_id: str) -> None:
        for block in self.detached:
            shared_blocks.detach(connection, agent_id, block.id)
        for block in self.attached:
            shared_blocks.attach(connection, agent_id, _as_shared(block))


async def plan_swap(context: RequestContext, agent: Agent, block_ids: Sequence[str]) -> BlockSwap:
    """Plans to attach these blocks and detach the rest, except protected files and untouched defaults."""
    held = await blocks_of(context, agent)
    staying = [block for block in held if block.id in block_ids or _stays_attached(block)]
    held_ids = {block.id for block in held}
    coming = await blocks_to_share(context, [each for each in block_ids if each not in held_ids])
    for block in coming:
        _check_label_free(agent, staying, block.label)
    leaving = [block for block in held if block not in staying]
    for block in leaving:
        shareable(block.label)
    await _check_room(context, agent, coming, leaving)
    return BlockSwap(coming, leaving)


async def blocks_to_share(
    context: RequestContext, block_ids: Sequence[str], labels: Sequence[str] = ()
) -> list[Block]:
    """Finds the blocks, and checks that one agent could hold them all beside blocks with `labels`."""
    blocks = [await find_block(context, block_id) for block_id in dict.fromkeys(block_ids)]
    paths = [path_of(label) for label in labels]
    for block in blocks:
        if isinstance(block.home, Agent):
            _check_movable(context, block)
        if path_of(shareable(block.label)) in paths:
            raise Conflict(f"two of the agent's blocks would have the label {block.label}")
        paths.append(path_of(block.label))
    return blocks


async def share_block(context: RequestContext, block: Block) -> SharedBlock:
    """Moves an agent's own block to the user's repository. It keeps its id, and the agent still holds it."""
    if isinstance(owner := block.home, SharedBlock):
        return owner
    _check_movable(context, block)
    shared, summary = _as_shared(block), f"Share block {block.label}"

    def record(connection: Connection) -> None:
        shared_blocks.pin_own_ids(connection, owner.id, {block.label: unused_block_id(owner.id)})
        shared_blocks.add(connection, [shared])
        shared_blocks.attach(connection, owner.id, shared)

    copied: File | None = None
    for _ in range(_SHARING_ATTEMPTS):
        # Read in this order, the agent's file is never older than a copy that another request made.
        copy = await context.shared_memory.file(shared_path(block.id)) or File()
        own = await _own_file(context, owner, block.label)
        recorded = await context.gateway.store.read(shared_blocks.find, owner.user_id, block.id)
        if recorded and copied is None:
            return shared
        if not own.version:
            if copied is None:
                raise NotFound(f"Block {block.id} not found")
            return shared
        change = copy_of(block.id, own if copied is None else merged_block(copied, own, copy))
        change.if_version = copy.version
        set_original_label(change.frontmatter, owner.config.original_labels.get(block.label))
        with suppress(Conflict):
            await write_shared(context, summary, [change])
            await context.gateway.store.write(record)
            copied = own
            await _write_own(context, owner, summary, [_removal(own)])
            return shared
    raise Conflict(f"the block {block.label} keeps changing; try again")


async def remove_hidden_defaults(context: RequestContext, agent: Agent, labels: Sequence[str]) -> None:
    """Deletes untouched defaults with these labels, which would come back when a block is detached."""
    files = await _own_files(context, agent, labels) if labels else []
    if removals := [_removal(file) for file in files if is_untouched_default(file)]:
        with suppress(Conflict):
            await _write_own(context, agent, "Make way for shared blocks", removals)


def copy_of(block_id: str, file: File) -> Change:
    """The change that writes `file` as this shared block."""
    change = Change(path=shared_path(block_id), write=file.body, frontmatter=file.frontmatter)
    if (file.frontmatter.limit or DEFAULT_LIMIT) < len(file.body):
        change.frontmatter.limit = len(file.body)
    return change


async def write_shared(
    context: RequestContext, summary: str, changes: Sequence[Change], room: BlockRoom | None = None
) -> None:
    await context.shared_memory.write(changes, actor=context.actor, summary=summary, block_room=room)


def _as_shared(block: Block) -> SharedBlock:
    return SharedBlock(block.id, block.home.user_id, shareable(block.label), block.home.created_at)


async def _update_shared(context: RequestContext, block: SharedBlock, edit: Change, label: str) -> None:
    store, holders = context.gateway.store, []
    if label != block.label:
        shareable(label)
        holder_ids = await store.read(shared_blocks.holders, block)
        holders = [await context.agent(agent_id) for agent_id in holder_ids]
    for agent in holders:
        _check_label_free(agent, await blocks_of(context, agent), label)
    edit.path = shared_path(block.id)
    room = await shared_block_room(context.gateway, block.user_id, [block.id])
    await write_shared(context, f"Update block {block.label}", [edit], room)
    if label != block.label:
        await store.write(shared_blocks.relabel, block, label)
    for agent in holders:
        await remove_hidden_defaults(context, agent, [label])


async def _own_files(context: RequestContext, agent: Agent, labels: Sequence[str]) -> list[File]:
    return [file for label in labels if (file := await _own_file(context, agent, label)).version]


async def _own_file(context: RequestContext, agent: Agent, label: str) -> File:
    """The agent's own file for the label. If there is none, an empty one with the path that it would have."""
    files = await context.gateway.memory(agent).own.files(candidate_paths(path_of(label)))
    path = locate_block(path_of(label), files)
    return files.get(path) or File(path=path)


async def _write_own(context: RequestContext, agent: Agent, summary: str, changes: Sequence[Change]) -> None:
    await context.gateway.memory(agent).own.write(changes, actor=context.actor, summary=summary)


def _removal(file: File) -> Change:
    return Change(path=file.path, delete=True, if_version=file.version)


def _is_mandate(block: Block) -> bool:
    return (block.label, block.file.path) == (MANDATE_LABEL, MANDATE_PATH)


def _is_replaceable_default(block: Block) -> bool:
    return isinstance(block.home, Agent) and is_untouched_default(block.file)


def _is_part_of_agent(block: Block) -> bool:
    return block.label in NOT_FILES or block.file.path == ROOT_INDEX


def _stays_attached(block: Block) -> bool:
    own = isinstance(block.home, Agent)
    return own and (_is_part_of_agent(block) or block.file.protected or _is_replaceable_default(block))


def _check_label_free(agent: Agent, held: Sequence[Block], label: str) -> None:
    if any(block.label == label and not _is_replaceable_default(block) for block in held):
        raise shared_blocks.label_taken(agent, label)


async def _check_room(
    context: RequestContext, agent: Agent, gained: Sequence[Block], lost: Sequence[Block]
) -> None:
    if (growth := block_tokens(b.file for b in gained) - block_tokens(b.file for b in lost)) > 0:
        check_block_room(await block_room(context.gateway, agent), growth)


def _check_movable(context: RequestContext, block: Block) -> None:
    if is_isolated(block.file.path):
        raise Invalid("an isolated block is part of its conversation, and cannot be shared or deleted")
    if _is_part_of_agent(block):
        raise Invalid(f"{block.label} is part of its agent, and cannot be shared, detached or deleted")
    if block.file.protected and not context.caller.operator:
        raise Forbidden(f"the block {block.label} is read-only: only an operator can move or delete it")

"""An agent's blocks as its custom tools see and change them, through `client` or `agent_state`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from souveraine.core.block_labels import (
    held_block_id,
    isolated_block_id,
    set_original_label,
    shown_label,
    storable_label,
)
from souveraine.core.letta_shapes import plain_block_json
from souveraine.core.policy.root_blocks import forbidden_system_scope
from souveraine.domain.blocks import DEFAULT_LIMIT, path_of
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, SouveraineError, describe_problems
from souveraine.v1.memfs_pb2 import Change, File, Frontmatter, Tags
from souveraine_consciousness.tools.definition import ToolContext
from souveraine_consciousness.tools.memory_access import read_blocks, write_change

MAX_CHANGED_BLOCKS = 100
DETACHED = "detached/"
"""The folder of the blocks that tools have made or detached. There they are the agent's, but in no prompt."""

_LABEL_CHARACTERS = 200


@dataclass(frozen=True)
class Block:
    id: str
    label: str
    file: File

    @property
    def is_detached(self) -> bool:
        return self.file.path.startswith(DETACHED)

    def json(self) -> dict[str, Any]:
        return plain_block_json(self.id, self.label, self.file)


class _Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: str | None = None
    description: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None


async def held_blocks(context: ToolContext) -> dict[str, Block]:
    """By label."""
    files = await read_blocks(context)
    agent = await context.backend.current_agent(context.agent)
    copies = {key: isolated_block_id(agent.id, path) for key, path in agent.config.isolated_blocks.items()}
    found = (
        Block(copies.get(key) or held_block_id(agent, key), shown_label(key, file), file)
        for key, file in files.items()
    )
    return {block.label: block for block in found}


async def all_blocks(context: ToolContext) -> dict[str, Block]:
    """The held blocks, and the detached ones. A block keeps its id when it moves between them."""
    agent, blocks = await context.backend.current_agent(context.agent), await held_blocks(context)
    for file in (await context.backend.memory(agent).read(patterns=[f"{DETACHED}**"])).files:
        if file.path.endswith(".md"):
            key = _key_of(file.path)
            block = Block(held_block_id(agent, key), shown_label(key, file), file)
            blocks.setdefault(block.label, block)
    return blocks


def readable(context: ToolContext, blocks: Mapping[str, Block]) -> dict[str, Block]:
    def is_readable(scope: str) -> bool:
        # In the root layout, the rules on `system/` bind a block too.
        return context.guard.permits(scope) and not forbidden_system_scope(context.guard.policy, scope)

    return {label: block for label, block in blocks.items() if is_readable(f"read:memory/{block.file.path}")}


async def readable_blocks(context: ToolContext) -> dict[str, Block]:
    return readable(context, await held_blocks(context))


async def find_block(context: ToolContext, key: str) -> Block:
    """Any block by its id, or a held one by its label."""
    for block in (await all_blocks(context)).values():
        if key == block.id or (key in (block.label, f"system/{block.label}") and not block.is_detached):
            return block
    raise NotFound(f"this agent has no block {key[:100]!r}")


async def edit_block(context: ToolContext, block: Block, fields: Mapping[str, Any]) -> None:
    change = _change(block.file.path, block.json(), fields)
    change.if_exists = True
    await write_change(context, f"Edit {change.path}", change)


async def create_block(context: ToolContext, label: str, fields: Mapping[str, Any]) -> Block:
    """It is detached, as a new block is in Letta."""
    key = storable_label(label)
    if any(_key_of(block.file.path) == key for block in (await all_blocks(context)).values()):
        raise Conflict(f"this agent already has a block {key!r}")
    change = _new_block(f"{DETACHED}{key}.md", label, fields)
    await write_change(context, f"Create {change.path}", change)
    return (await all_blocks(context))[label]


async def move_block(context: ToolContext, block: Block, *, attached: bool) -> None:
    if block.is_detached == attached:
        key = _key_of(block.file.path)
        change = Change(path=block.file.path, move_to=path_of(key) if attached else f"{DETACHED}{key}.md")
        await write_change(context, f"{'Attach' if attached else 'Detach'} block {key}", change)


async def save_changes(
    context: ToolContext, given: Mapping[str, Block], changed: Mapping[str, Mapping[str, Any]]
) -> None:
    """Saves what a tool did to the blocks that it was `given`, unless another writer has changed them."""
    if len(changed) > MAX_CHANGED_BLOCKS:
        raise Invalid(f"it may change at most {MAX_CHANGED_BLOCKS} blocks, so none was saved")
    saved: list[str] = []
    try:
        changes = {label: _planned(label, given.get(label), fields) for label, fields in changed.items()}
        await context.guard.authorize(f"write:memory/{change.path}" for change in changes.values())
        for label, change in changes.items():
            own = replace(context, operation_id=f"{context.operation_id}/block/{len(saved)}")
            await write_change(own, f"Edit {change.path}", change)
            saved.append(label)
    except SouveraineError as error:
        unsaved = ", ".join(label[:100] for label in changed if label not in saved)
        raise SouveraineError(f"its changes to {unsaved} were not saved: {error}") from error


def _planned(label: str, block: Block | None, fields: Mapping[str, Any]) -> Change:
    if block is None:
        return _new_block(path_of(storable_label(label)), label, fields)
    change = _change(block.file.path, block.json(), fields)
    change.if_version = block.file.version
    return change


def _key_of(path: str) -> str:
    return path.removeprefix(DETACHED if path.startswith(DETACHED) else "system/").removesuffix(".md")


def _new_block(path: str, label: str, fields: Mapping[str, Any]) -> Change:
    if not 0 < len(label) <= _LABEL_CHARACTERS:
        raise Invalid(f"label: give 1 to {_LABEL_CHARACTERS} characters")
    limit = fields.get("limit") or DEFAULT_LIMIT
    if not isinstance(limit, int) or not 0 < limit <= DEFAULT_LIMIT:
        raise Invalid(f"limit: a block that a tool makes has at most {DEFAULT_LIMIT} characters")
    change = _change(path, {"label": label, "limit": limit, "read_only": False}, fields)
    change.write, change.if_version = change.write, ""
    if _key_of(path) != label:
        set_original_label(change.frontmatter, label)
    if limit != DEFAULT_LIMIT:
        change.frontmatter.limit = limit
    return change


def _change(path: str, present: Mapping[str, Any], fields: Mapping[str, Any]) -> Change:
    """Any other field may be sent back as it is, but only a person changes a block's name or protection."""
    own = _Edit.model_fields
    if fixed := [n for n, value in fields.items() if n not in own and value not in (None, present.get(n))]:
        raise Forbidden(f"a tool may change a block's {', '.join(own)}, and not its {fixed[0][:100]}")
    try:
        edit = _Edit.model_validate({name: fields[name] for name in own if name in fields})
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors())) from error
    frontmatter = Frontmatter(
        description=edit.description or None,
        tags=None if edit.tags is None else Tags(values=edit.tags),
        other=None if edit.metadata is None else json.dumps({"metadata": edit.metadata or None}),
    )
    change = Change(path=path, frontmatter=frontmatter)
    if edit.value is not None:
        change.write = edit.value
    return change

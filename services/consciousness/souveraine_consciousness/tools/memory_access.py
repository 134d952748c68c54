"""Reading and writing one memory file on a tool's behalf, checked against the constitution."""

import posixpath

from souveraine.core.block_labels import labelled_blocks
from souveraine.core.block_writes import write_memory
from souveraine.domain.blocks import (
    BLOCK_PATTERNS,
    candidate_paths,
    is_isolated,
    locate_block,
    root_layout_path,
)
from souveraine.domain.withheld_memory import ISOLATED
from souveraine.errors import Forbidden, NotFound
from souveraine.v1.memfs_pb2 import (
    ACTOR_AGENT,
    Change,
    File,
)
from souveraine_consciousness.common.guard import scopes_of
from souveraine_consciousness.tools.definition import ToolContext


async def read_blocks(context: ToolContext) -> dict[str, File]:
    """All the agent's blocks, by stored label. Unchecked: authorize a block before you show it."""
    memory = await context.backend.current_memory(context.agent)
    return labelled_blocks(context.agent, (await memory.read(patterns=BLOCK_PATTERNS)).files)


async def read_file(context: ToolContext, path: str) -> File:
    path = await _real_path(context, path)
    await context.guard.authorize_once([f"read:memory/{path}"])
    memory = await context.backend.current_memory(context.agent)
    if (file := await memory.file(path)) is None:
        raise NotFound(f"{path} does not exist")
    return file


async def _real_path(context: ToolContext, path: str) -> str:
    """Where the file is. In the root layout, `system/human.md` means the root's `human.md`."""
    if root_layout_path(path) == path:
        return path
    memory = await context.backend.current_memory(context.agent)
    return locate_block(path, await memory.files(candidate_paths(path)))


async def write_change(context: ToolContext, summary: str, change: Change) -> None:
    """Authorizes and commits a change, and sets its `path` to the file's real one."""
    if any(is_isolated(posixpath.normpath(path)) for path in (change.path, change.move_to)):
        raise Forbidden(ISOLATED)
    named, change.path = change.path, await _real_path(context, change.path)
    await context.guard.authorize_once(scopes_of([change]))
    await write_memory(
        context.backend,
        context.agent,
        [change],
        actor=ACTOR_AGENT,
        summary=summary.replace(named, change.path),
        operation_id=context.operation_id,
        conversation_id=context.conversation_id,
    )

"""Letta's names for editing blocks, so that the prompts of imported agents still make sense."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field

from souveraine.core.block_labels import shown_label, storable_label
from souveraine.domain.blocks import path_of
from souveraine.errors import Conflict
from souveraine.v1.memfs_pb2 import Change, Replace
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.memory_access import read_blocks, read_file, write_change

_INSERT_ATTEMPTS = 5


def _named(*names: str) -> Any:
    """A field with several names, since Letta renamed its arguments. The model is shown the first."""
    return Field(validation_alias=AliasChoices(*names))


class BlockArguments(BaseModel):
    label: str = Field(description="The block's label, such as human")

    @property
    def bare_label(self) -> str:
        """The label without path decoration, which models copy from the block's heading."""
        return self.label.strip().lstrip("/").removesuffix(".md")

    @property
    def verbs(self) -> tuple[str, ...]:
        """The verbs of the edit's scopes. An edit that depends on the block's text also reads it."""
        return (
            ("write", "read")
            if getattr(self, "old", None) or getattr(self, "insert_line", None) not in (None, -1)
            else ("write",)
        )


class ReplaceArguments(BlockArguments):
    old: str = _named("old_string", "old_str", "old_content")
    new: str = _named("new_string", "new_str", "new_content")


class CoreReplaceArguments(ReplaceArguments):
    old: str = _named("old_content", "old_string", "old_str")
    new: str = _named("new_content", "new_string", "new_str")


class InsertArguments(BlockArguments):
    text: str = _named("new_string", "new_str", "insert_text")
    insert_line: int | None = Field(
        None, ge=-1, description="After this line; 0 is the top. Default: the end"
    )


class RethinkArguments(BlockArguments):
    new_memory: str


class AppendArguments(BlockArguments):
    content: str


B = TypeVar("B", bound=BlockArguments)


async def _block_path(context: ToolContext, arguments: BlockArguments) -> str:
    """The block's path. An exact label comes first, since an imported label may differ from its path."""
    blocks = await read_blocks(context)
    exact = (file.path for label, file in blocks.items() if shown_label(label, file) == arguments.label)
    return next(exact, path_of(arguments.bare_label))


def _scopes(arguments: BlockArguments) -> list[str]:
    """The scopes for the label's likely path. The real path is checked too, once it is known."""
    return [f"{verb}:memory/{path_of(storable_label(arguments.bare_label))}" for verb in arguments.verbs]


async def _edit(context: ToolContext, change: Change) -> str:
    await write_change(context, f"Edit {change.path}", change)
    return f"Done: edited {change.path}"


async def _replace(context: ToolContext, arguments: ReplaceArguments, path: str) -> str:
    replace = Replace(old=arguments.old, new=arguments.new)
    return await _edit(context, Change(path=path, replace=replace))


async def _insert(context: ToolContext, arguments: InsertArguments, path: str) -> str:
    if arguments.insert_line in (None, -1):
        return await _edit(context, Change(path=path, append=arguments.text))
    for _ in range(_INSERT_ATTEMPTS):
        file = await read_file(context, path)
        lines = file.body.split("\n") if file.body else []
        lines.insert(arguments.insert_line or 0, arguments.text)
        with suppress(Conflict):
            return await _edit(
                context, Change(path=file.path, write="\n".join(lines), if_version=file.version)
            )
    raise Conflict(f"{path} keeps changing; try again")


async def _rethink(context: ToolContext, arguments: RethinkArguments, path: str) -> str:
    return await _edit(context, Change(path=path, write=arguments.new_memory))


async def _append(context: ToolContext, arguments: AppendArguments, path: str) -> str:
    return await _edit(context, Change(path=path, append=arguments.content))


def _tool(
    name: str, about: str, arguments: type[B], edit: Callable[[ToolContext, B, str], Awaitable[str]]
) -> Tool[B]:
    async def run(context: ToolContext, given: B) -> str:
        return await edit(context, given, await _block_path(context, given))

    return Tool(
        name,
        about,
        arguments,
        run,
        repeatable=True,
        ordered=True,
        scopes=_scopes,
    )


_REPLACES = "Replace text that occurs exactly once in a memory block."
TOOLS: list[Tool[Any]] = [
    _tool("memory_replace", _REPLACES, ReplaceArguments, _replace),
    _tool("memory_insert", "Insert a line into a memory block.", InsertArguments, _insert),
    _tool("memory_rethink", "Rewrite a whole memory block.", RethinkArguments, _rethink),
    _tool("core_memory_append", "Add a line to the end of a memory block.", AppendArguments, _append),
    _tool("core_memory_replace", _REPLACES, CoreReplaceArguments, _replace),
]

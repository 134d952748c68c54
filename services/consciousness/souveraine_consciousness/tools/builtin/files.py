"""The tools for the files of the workspace."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from souveraine.core.workspace import files
from souveraine.core.workspace.folder import ensure_workspace
from souveraine.core.workspace.paths import relative, resolved, scope
from souveraine_consciousness.common.workspace import search
from souveraine_consciousness.tools.definition import A, Tool, ToolContext

READ_BYTES = 50_000
_MAX_PATTERN = 1000


def _short(text: str) -> str:
    """Limits a text's length. `max_length` would add tokens to the schema in every prompt."""
    if len(text) > _MAX_PATTERN:
        raise ValueError(f"has at most {_MAX_PATTERN} characters")
    return text


WorkspacePath = Annotated[str, AfterValidator(_short), AfterValidator(relative)]


class ReadArguments(BaseModel):
    path: WorkspacePath
    offset: int = Field(0, ge=0)


class WriteArguments(BaseModel):
    path: WorkspacePath
    content: str


class EditArguments(BaseModel):
    path: WorkspacePath
    old: str = Field(min_length=1)
    new: str


class GlobArguments(BaseModel):
    pattern: WorkspacePath


class GrepArguments(BaseModel):
    pattern: Annotated[str, AfterValidator(_short)]
    path: WorkspacePath = ""


async def _resolve(context: ToolContext, path: str, *verbs: str) -> tuple[Path, str]:
    """The workspace's root and the path with its links followed. A link's target is authorized too."""
    root = await ensure_workspace(context.backend, context.agent.id)
    target = await asyncio.to_thread(resolved, root, path)
    if target != path:
        await context.guard.authorize(scope(verb, target) for verb in verbs)
    return root, target


async def _read(context: ToolContext, arguments: ReadArguments) -> str:
    root, path = await _resolve(context, arguments.path, "read")
    part, size = await asyncio.to_thread(files.read, root, path, arguments.offset, READ_BYTES)
    is_last = arguments.offset + len(part) >= size
    text, used = codecs.utf_8_decode(part, "replace", is_last)
    more = f"\n[The file has {size} bytes: read on with offset {arguments.offset + used}.]"
    return (text.removeprefix("\ufeff") or "(empty)") if is_last else text + more


async def _write(context: ToolContext, arguments: WriteArguments) -> str:
    root, path = await _resolve(context, arguments.path, "write")
    limit_mb = context.backend.settings.tools.workspace_mb
    await asyncio.to_thread(files.write, root, path, arguments.content.encode(), limit_mb)
    return f"Wrote {path}."


async def _edit(context: ToolContext, arguments: EditArguments) -> str:
    root, path = await _resolve(context, arguments.path, "read", "write")
    old, new = arguments.old.encode(), arguments.new.encode()
    await asyncio.to_thread(files.edit, root, path, old, new, context.backend.settings.tools.workspace_mb)
    return f"Edited {path}."


async def _glob(context: ToolContext, arguments: GlobArguments) -> str:
    root, _ = await _resolve(context, search.fixed_folder(arguments.pattern), "read")
    return await asyncio.to_thread(search.glob, root, arguments.pattern, _readable(context))


async def _grep(context: ToolContext, arguments: GrepArguments) -> str:
    root, path = await _resolve(context, arguments.path, "read")
    return await asyncio.to_thread(search.grep, root, path, arguments.pattern, _readable(context))


def _readable(context: ToolContext) -> search.Readable:
    return lambda path: context.guard.permits(scope("read", path))


def _tool(
    name: str,
    description: str,
    arguments: type[A],
    run: Callable[[ToolContext, A], Awaitable[str]],
    verbs: tuple[str, ...] = ("read",),
    path_in: Callable[[Any], str] = lambda arguments: arguments.path,
) -> Tool[A]:
    def scopes(given: A) -> list[str]:
        return [scope(verb, path_in(given)) for verb in verbs]

    return Tool(
        name, description, arguments, run, repeatable="write" not in verbs, ordered=True, scopes=scopes
    )


TOOLS: list[Tool[Any]] = [
    _tool("read_file", "Read a text file in your workspace.", ReadArguments, _read),
    _tool("write_file", "Create or replace a file in your workspace.", WriteArguments, _write, ("write",)),
    _tool(
        "edit_file",
        "In a workspace file, replace the text `old`, which must occur once, with `new`.",
        EditArguments,
        _edit,
        ("read", "write"),
    ),
    _tool(
        "glob",
        "List the workspace's files that match a pattern such as **/*.md.",
        GlobArguments,
        _glob,
        path_in=lambda arguments: search.fixed_folder(arguments.pattern),
    ),
    _tool("grep", "Find the lines in workspace files that match a regular expression.", GrepArguments, _grep),
]

"""The `memory` tool, with which an agent reads and edits its own repository."""

from typing import Literal, assert_never

from pydantic import BaseModel, Field, ValidationError

from souveraine.domain.blocks import DEFAULT_BLOCKS
from souveraine.domain.memory_paths import file_path
from souveraine.errors import Invalid, describe_problems
from souveraine.store.background import compactions
from souveraine.store.background.compactions import CompactionOrder
from souveraine.v1.memfs_pb2 import (
    Change,
    Frontmatter,
    Replace,
)
from souveraine_consciousness.common.guard import scopes_of
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.forgetting import forget_words
from souveraine_consciousness.tools.memory_access import read_file, write_change

MAX_LISTED = 200


class MemoryArguments(BaseModel):
    command: Literal[
        "read", "write", "append", "replace", "ls", "status", "delete", "init", "compact", "forget"
    ]
    path: str = Field("", description="Such as system/human")
    content: str | None = Field(None, description="For write and append, or the words to forget everywhere")
    old: str | None = Field(None, description="For replace")
    new: str | None = Field(None, description="For replace")
    description: str | None = Field(None, description="What a new file is for")
    strategy: str | None = Field(None, description="For compact, such as summary")


def _folder(path: str) -> str:
    return "" if path == "." else path.strip().strip("/")


def _scopes(arguments: MemoryArguments) -> list[str]:
    match arguments.command:
        case "read":
            return [f"read:memory/{file_path(arguments.path)}"]
        case "ls":
            return [f"read:memory/{_folder(arguments.path)}"]
        case "status":
            return ["read:memory/"]
        case "init":
            return [f"write:memory/{path}" for path in DEFAULT_BLOCKS]
        case "compact":
            return []
        case "forget":
            return ["write:memory/"]
        case _:
            return scopes_of([_change(arguments)])


async def run(context: ToolContext, arguments: MemoryArguments) -> str:
    match arguments.command:
        case "read":
            return (await read_file(context, file_path(arguments.path))).body
        case "ls":
            return await _list(context, _folder(arguments.path))
        case "status":
            status = await context.backend.memory(context.agent).status()
            # A summary can name any file.
            return f"Last commit {status.head[:12]}" + (
                "" if context.guard.policy.may_hide else f": {status.summary}"
            )
        case "init":
            await write_change(context, "Restore missing default files", Change(restore_defaults=True))
            return "The default files are in place."
        case "compact":
            return await _compact(context, arguments.strategy)
        case "forget":
            return await forget_words(context, arguments.content)
        case "write" | "append" | "replace" | "delete":
            change = _change(arguments)
            await write_change(context, f"{arguments.command.capitalize()} {change.path}", change)
            return f"Done: {arguments.command} {change.path}"
        case other:
            assert_never(other)


async def _compact(context: ToolContext, strategy: str | None) -> str:
    """Queues a compaction and returns at once, since a reply never waits for the background."""
    backend, agent = context.backend, context.agent
    default = agent.flags(backend.settings).archivist_strategy
    try:
        order = CompactionOrder.model_validate(
            {"request_id": context.operation_id, "strategy": strategy or default}
        )
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors())) from error
    passes = await backend.store.write(compactions.request, agent.id, context.conversation_id, order)
    await backend.bus.wake(agent.id, passes)
    return f"Compacting in the background, by {order.strategy}."


async def _list(context: ToolContext, folder: str) -> str:
    memory = await context.backend.current_memory(context.agent)
    listing = await memory.list_folder(folder, limit=MAX_LISTED)
    readable = (entry for entry in listing.entries if context.guard.permits(f"read:memory/{entry.path}"))
    lines = [entry.path + "/" * entry.is_folder for entry in readable]
    return "\n".join(lines + ["(more not shown)"] * listing.truncated) or "(empty)"


def _change(arguments: MemoryArguments) -> Change:
    path, frontmatter = file_path(arguments.path), Frontmatter(description=arguments.description or None)
    if arguments.command == "delete":
        return Change(path=path, delete=True)
    if arguments.command == "replace":
        new = arguments.content if arguments.new is None else arguments.new
        if not arguments.old or new is None:
            raise Invalid("replace needs `old` and `new`")
        return Change(path=path, replace=Replace(old=arguments.old, new=new), frontmatter=frontmatter)
    if arguments.content is None:
        raise Invalid(f"{arguments.command} needs `content`")
    if arguments.command == "append":
        return Change(path=path, append=arguments.content, frontmatter=frontmatter)
    # A schedule or a skill is made by its frontmatter, which the model can only give inside the content.
    if path.startswith(("schedules/", "skills/")):
        return Change(path=path, content=arguments.content, frontmatter=frontmatter)
    return Change(path=path, write=arguments.content, frontmatter=frontmatter)


MEMORY = Tool(
    name="memory",
    description="Read or change your lasting memory files. Files under system/ are always in your prompt.",
    arguments=MemoryArguments,
    run=run,
    repeatable=True,
    default=True,
    ordered=True,
    scopes=_scopes,
    rewrites_context=lambda arguments: arguments.command == "forget",
)
TOOLS = [MEMORY]

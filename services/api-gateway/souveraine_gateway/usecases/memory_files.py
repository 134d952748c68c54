"""An agent's memory as files with a history."""

from collections.abc import Sequence

from souveraine.core.block_writes import block_room, write_memory
from souveraine.domain.blocks import path_of
from souveraine.domain.memory_paths import in_protected_folder
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import history_pb2 as pb
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, Change, Entry, File, Listing, Stretch
from souveraine_gateway.schemas.common import MAX_PAGE
from souveraine_gateway.usecases.context import RequestContext

_MOST_ENTRIES = 200_000


async def list_files(context: RequestContext, agent: Agent) -> Listing:
    return await context.gateway.memory(agent).list_folder(recursive=True, limit=_MOST_ENTRIES)


async def entries_near(
    context: RequestContext, agent: Agent, folder: str, page: Page, *, recursive: bool
) -> list[Entry]:
    """By path, enough of the folder to cut the page from, with its cursors. With `recursive`, only files."""
    memory, found = context.gateway.memory(agent), dict[str, Entry]()
    start, end = (page.before, None) if page.backwards else (page.after, page.before)
    for path, count in [(start or "", page.offset + page.limit + 1), *([(end, 1)] if end else [])]:
        stretch = Stretch(start=path, descending=page.downwards)
        limit = min(count, _MOST_ENTRIES)
        listing = await memory.list_folder(folder, recursive=recursive, limit=limit, stretch=stretch)
        found |= {entry.path: entry for entry in listing.entries}
    return [found[path] for path in sorted(found)]


async def read_file(context: RequestContext, agent: Agent, path: str, revision: str) -> pb.FileVersion:
    return await context.gateway.memory(agent).read_version(path, revision)


async def read_files(context: RequestContext, agent: Agent, paths: Sequence[str]) -> Sequence[File]:
    return (await context.gateway.memory(agent).read(paths)).files


async def change_file(context: RequestContext, agent: Agent, change: Change, summary: str) -> str:
    """Writes or deletes one file. Returns the commit."""
    return (await write_memory(context.gateway, agent, [change], actor=context.actor, summary=summary)).commit


async def list_commits(
    context: RequestContext, agent: Agent, path: str, after: str, limit: int
) -> Sequence[pb.MemoryCommit]:
    return await context.gateway.memory(agent).commits(path, after=after, limit=min(limit, MAX_PAGE))


async def diff(context: RequestContext, agent: Agent, start: str, to: str, path: str) -> pb.Difference:
    return await context.gateway.memory(agent).diff(start, to, path)


async def unrestorable(context: RequestContext, agent: Agent, paths: Sequence[str]) -> set[str]:
    """Those that are protected from this caller, or whose place a shared block has taken."""
    closed = set(map(path_of, agent.config.shared_blocks))
    if context.actor != ACTOR_OPERATOR:
        closed.update(filter(in_protected_folder, paths))
        # Only Markdown can be marked read-only.
        marked = [path for path in paths if path not in closed and path.lower().endswith(".md")]
        files = await context.gateway.memory(agent).own.files(marked) if marked else {}
        closed.update(path for path, file in files.items() if file.protected)
    return closed


async def restore(context: RequestContext, agent: Agent, revision: str, path: str) -> pb.Restoration:
    """Makes a new commit that brings back a path, or everything, as it was at the revision."""
    room = await block_room(context.gateway, agent)
    return await context.gateway.memory(agent).restore(revision, path, actor=context.actor, block_room=room)


async def verify_history(context: RequestContext, agent: Agent) -> pb.HistoryVerdict:
    return await context.gateway.memory(agent).verify_history()

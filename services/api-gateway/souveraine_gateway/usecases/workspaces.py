"""Putting files into an agent's workspace, listing them, taking them out and removing them."""

import asyncio
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path
from typing import IO

from souveraine.core.workspace import files, paths, size
from souveraine.core.workspace.folder import ensure_workspace
from souveraine.errors import Invalid, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.usecases.context import RequestContext

MAX_LISTED = 10_000


async def list_folder(context: RequestContext, agent: Agent, path: str, *, recursive: bool) -> Json:
    root, path = await _locate(context, agent, path)
    found = await asyncio.to_thread(files.listing, root, path, MAX_LISTED + 1, recursive=recursive)
    try:
        used: int | None = await asyncio.to_thread(size.used_bytes, root)
    except TooLarge:
        used = None
    return {
        "entries": [
            {"path": one.path, "type": one.kind, "size": one.size, "modified_at": date(one.modified_at)}
            for one in found[:MAX_LISTED]
        ],
        "truncated": len(found) > MAX_LISTED,
        "used_bytes": used,
        "limit_bytes": context.settings.tools.workspace_mb << 20,
    }


async def open_file(context: RequestContext, agent: Agent, path: str) -> IO[bytes]:
    return await asyncio.to_thread(files.open_file, *await _locate(context, agent, path))


async def put_file(context: RequestContext, agent: Agent, path: str, chunks: AsyncIterable[bytes]) -> Json:
    """Creates or replaces the file, whole or not at all."""
    limits, received = context.settings.tools, 0
    with tempfile.TemporaryFile() as content:
        async for chunk in chunks:
            if (received := received + len(chunk)) > limits.workspace_mb << 20:
                raise size.too_full(limits.workspace_mb)
            await asyncio.to_thread(content.write, chunk)
        content.seek(0)
        root, path = await _locate(context, agent, path)
        await asyncio.to_thread(files.put, root, path, content, limits.workspace_mb)
    return {"path": path, "size": received}


async def remove(context: RequestContext, agent: Agent, path: str, *, recursive: bool) -> None:
    """A link is removed, and not what it leads to."""
    root = await ensure_workspace(context.gateway, agent.id)
    await asyncio.to_thread(files.remove, root, _inside(path), recursive=recursive)


async def _locate(context: RequestContext, agent: Agent, path: str) -> tuple[Path, str]:
    root = await ensure_workspace(context.gateway, agent.id)
    return root, _inside(await asyncio.to_thread(paths.resolved, root, _inside(path)))


def _inside(path: str) -> str:
    if paths.leaves(path := paths.relative(path)):
        raise Invalid("the path leads out of the workspace")
    return path

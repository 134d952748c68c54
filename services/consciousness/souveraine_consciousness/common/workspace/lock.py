"""The lock on a workspace."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator
from pathlib import Path


@contextlib.asynccontextmanager
async def lock_workspace(root: Path, *, alone: bool) -> AsyncIterator[None]:
    """Locks across workers. A command with mounts on paths runs `alone`, so no other can swap them."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        while not _lock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int, kind: int) -> bool:
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        return True
    return False

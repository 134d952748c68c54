"""Packs loose objects in the background, one repository at a time."""

import asyncio
import contextlib
import logging
import os
import signal
from functools import partial

from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume
from souveraine_memfs.volume.work_queue import WorkQueue

log = logging.getLogger(__name__)

# A geometric repack merges only the small packs, so its cost follows what is new.
_REPACK = ("repack", "-d", "-q", "-n", "--geometric=2", "--threads=1")
_BOUNDS = ("--window-memory=32m", "--no-write-bitmap-index")
# By default git maps whole packs and caches 350 MB, which a large import would reach.
_CACHES = (
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=8m",
    "core.deltaBaseCacheLimit=16m",
    "pack.deltaCacheSize=16m",
)
_GIT = ("nice", "git", "--git-dir=.", *(word for setting in _CACHES for word in ("-c", setting)))


class Repacker:
    def __init__(self, volume: Volume, after_objects: int) -> None:
        self._volume, self._after_objects = volume, after_objects
        self._queue = WorkQueue("repack failed")
        self._processes: dict[Address, asyncio.subprocess.Process] = {}

    def head_moved(self, repo: Repo) -> None:
        if repo.loose_objects >= self._after_objects:
            self._queue.add(repo.address, partial(self._repack, repo.address))

    async def deleted(self, address: Address) -> None:
        await self._stop(address)

    async def run(self) -> None:
        await self._queue.run()

    async def _repack(self, address: Address) -> bool:
        repo = await self._volume.open(address)
        repo.loose_objects = 0
        process = self._processes[repo.address] = await asyncio.create_subprocess_exec(
            *_GIT,
            *_REPACK,
            *_BOUNDS,
            cwd=repo.path,
            env={"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            _, stderr = await process.communicate()
        finally:
            await self._stop(repo.address)
        # The old handle would keep the replaced packs' disk space in use.
        await self._volume.write(repo.address, Repo.reopen)
        if process.returncode not in (0, -signal.SIGTERM):
            detail = stderr.decode(errors="replace")
            log.error("repack failed", extra={"repository": repo.address.folder, "detail": detail})
        return True

    async def _stop(self, address: Address) -> None:
        process = self._processes.pop(address, None)
        if process and process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            await process.wait()

"""Keeps remotes up to date in the background, for agents with `auto_push`."""

import asyncio
import logging

from souveraine.errors import NotFound, SouveraineError
from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.sync.remote import remote_url
from souveraine_memfs.sync.remote_sync import RemoteSync, last_pushed
from souveraine_memfs.volume.volume import Volume

log = logging.getLogger(__name__)

_GATHER_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
_AT_ONCE = 4


class AutoPush:
    def __init__(self, volume: Volume, remote_sync: RemoteSync, settings: Settings, tasks: TaskSet) -> None:
        self._volume, self._remote_sync, self._tasks = volume, remote_sync, tasks
        self._allowed = "souveraine.git" in settings.server.letta_compat.extensions
        self._running: dict[Address, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(_AT_ONCE)

    def head_moved(self, repo: Repo) -> None:
        if self._wanted(repo) and repo.address not in self._running:
            self._running[repo.address] = self._tasks.start(self._follow(repo.address))

    async def deleted(self, address: Address) -> None:
        self._stop(address)

    def reconfigured(self, repo: Repo) -> None:
        """Starts over after a change of settings, dropping the old remote's error and back-off."""
        self._stop(repo.address)
        self.head_moved(repo)

    async def catch_up(self) -> None:
        """Resumes what was still to be pushed when the process last stopped."""
        for address in await asyncio.to_thread(self._volume.layout.auto_pushing):
            try:
                self.head_moved(await self._volume.open(address))
            except SouveraineError as error:
                log.warning(
                    "cannot resume pushing", extra={"agent_id": address.owner_id, "reason": str(error)}
                )

    def _wanted(self, repo: Repo) -> bool:
        # Until the gateway has said what the agent chose, the server's remote may not be wanted.
        wanted = repo.choices is not None and repo.switches.git_enabled and repo.switches.auto_push
        return self._allowed and wanted and bool(remote_url(repo))

    def _stop(self, address: Address) -> None:
        if task := self._running.pop(address, None):
            task.cancel()
        self._remote_sync.push_errors.pop(address.owner_id, None)

    async def _follow(self, address: Address) -> None:
        pause = _GATHER_SECONDS
        try:
            while True:
                await asyncio.sleep(pause)
                repo = await self._volume.open(address)
                if await asyncio.to_thread(last_pushed, repo) == str(repo.main) or not self._wanted(repo):
                    return
                try:
                    async with self._slots:
                        await self._remote_sync.push(repo)
                    pause = _GATHER_SECONDS
                except SouveraineError:
                    pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        except NotFound:
            return
        finally:
            if self._running.get(address) is asyncio.current_task():
                del self._running[address]

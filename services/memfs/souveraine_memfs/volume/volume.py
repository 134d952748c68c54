"""`Volume`: opens repositories, allows one writer for each owner, and tells watchers of changes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary

from cachetools import LRUCache

from souveraine.errors import Conflict, Damaged, NotFound, SouveraineError
from souveraine.settings.schedules import ScheduleSettings
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.damage import faults
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.layout import Layout, addresses_of
from souveraine_memfs.volume.operations import OperationIndex
from souveraine_memfs.volume.snapshot import VolumeSnapshot

log = logging.getLogger(__name__)

T = TypeVar("T")
_REPLACING_SECONDS = 24 * 3600
_BACKUP_WAIT_SECONDS = 60
"""How long an erasure waits for a running backup to copy the old history, before it makes the backup fail."""


class Watcher(Protocol):
    """A listener in `Volume.watchers`. It is called on the event loop, while the owner's writes wait.

    A crash can swallow a call, so keep a cursor and compare it with the head.
    """

    def head_moved(self, repo: Repo) -> None:
        """Called after each commit, the first included. It must return at once."""

    async def deleted(self, address: Address) -> None:
        """Called before the repository is removed or replaced. It must not wait for the volume."""


class Volume:
    def __init__(
        self,
        layout: Layout,
        operations: OperationIndex,
        most_open: int,
        schedule_limits: ScheduleSettings | None = None,
    ) -> None:
        self.schedule_limits = schedule_limits or ScheduleSettings()
        self.layout, self.operations = layout, operations
        self.watchers: list[Watcher] = []
        self.snapshots: WeakSet[VolumeSnapshot] = WeakSet()
        """The snapshots of running backups. Each copies an owner's small files before they change."""
        self._pauses: set[asyncio.Event] = set()
        self._recent = LRUCache[Address, Repo](most_open)
        # One that left `_recent` while in use is found here, so no repository is ever open twice.
        self._open: WeakValueDictionary[Address, Repo] = WeakValueDictionary()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._running: set[asyncio.Task[object]] = set()
        self._replacing: dict[Address, asyncio.Event] = {}

    async def open(self, address: Address) -> Repo:
        """Opens a repository for reading. One that is open is returned at once, even during a write."""
        if repo := self._open.get(address):
            self._recent[address] = repo
            return repo
        return await self._exclusively(address.owner_id, lambda: self._load(address))

    async def read(self, repo: Repo, work: Callable[[], T]) -> T:
        """Runs `work` in a thread, beside any writer. It runs again if the history was replaced under it."""
        while True:
            erasures = repo.erasures
            try:
                result = await asyncio.to_thread(work)
            except Exception as error:
                if await self._was_replaced(repo, erasures):
                    continue
                if not isinstance(error, SouveraineError) or self._open.get(repo.address) is not repo:
                    await self.raise_cause(repo.address, error)
                raise
            if not await self._was_replaced(repo, erasures):
                return result

    async def raise_cause(self, address: Address, error: Exception) -> None:
        """Raises the cause of a failure to use a repository, if that was its deletion or damage to it."""
        await self._until_replaced(address)
        if not await asyncio.to_thread(self.layout.exists, address):
            raise NotFound(f"{address.owner_id} was deleted") from None
        path = self.layout.data_dir / address.git_dir
        if isinstance(error, UNREADABLE) and (fault := await asyncio.to_thread(faults.head_fault, path)):
            raise faults.damage_error(address, fault) from error

    async def write(self, address: Address, work: Callable[[Repo], T]) -> T:
        """Runs `work` in a thread as the owner's only writer, then tells the watchers."""

        async def run() -> T:
            if address.shared and address not in self._open:
                await self._create({address: Draft(None)})
            repo = await self._load(address)
            before = repo.head.commit.id
            try:
                return await self.read(repo, lambda: work(repo))
            finally:
                if repo.head.commit.id != before:
                    self._notify_watchers(repo)

        return await self._exclusively(address.owner_id, run)

    def is_writing(self, owner_id: str) -> bool:
        return (lock := self._locks.get(owner_id)) is not None and lock.locked()

    async def create_agent(self, agent_id: str, memory: Draft, subconscious: Draft) -> Repo:
        async def run() -> Repo:
            if await asyncio.to_thread(self.layout.is_deleted, agent_id):
                raise NotFound(f"{agent_id} was deleted, and its id cannot be used again")
            await self._create(dict(zip(addresses, (memory, subconscious), strict=True)))
            return await self._load(addresses[0])

        addresses = addresses_of(agent_id)
        return await self._exclusively(agent_id, run)

    async def set_git_choices(self, repo: Repo, choices: GitChoices) -> None:
        """Saves an agent's git flags. Watchers are told, since `main` or the remote may have changed."""
        await self.write(repo.address, lambda repo: repo.set_git_choices(choices))
        self._notify_watchers(repo)

    async def install_agent(self, agent_id: str, staging: Path) -> None:
        """Moves in a key and both repositories that were made under `staging`."""

        def install() -> None:
            if self.layout.is_deleted(agent_id) or self.layout.exists(addresses[0]):
                raise Conflict(f"the id {agent_id} is taken")
            self.layout.install(staging, addresses)

        async def run() -> None:
            await asyncio.to_thread(install)
            for address in addresses:
                self._notify_watchers(await self._load(address))

        addresses = addresses_of(agent_id)
        await self._exclusively(agent_id, run)

    async def repair(self, addresses: Sequence[Address], git: GitChoices) -> list[str]:
        """Repairs one owner's files, and returns what was done."""

        async def run() -> list[str]:
            for address in addresses:
                self._close(address)
            done = await asyncio.to_thread(self.layout.repair, addresses, git)
            for address in addresses:
                self._notify_watchers(await self._load(address))
            return done

        return await self._exclusively(addresses[0].owner_id, run)

    async def replace_history(self, address: Address, finish: Callable[[Repo], Awaitable[Path]]) -> None:
        """Swaps a repository for the one that `finish` completes, which runs as the owner's only writer."""
        owner_id = address.owner_id

        def backups() -> list[VolumeSnapshot]:
            return [snapshot for snapshot in self.snapshots if owner_id in snapshot.uncopied]

        def swap(repo: Repo, staged: Path) -> None:
            self.layout.replace_repository(address, staged)
            repo.reopen()
            repo.erasures += 1

        async def run() -> bool:
            if backups() and time.monotonic() < deadline:
                return False
            repo = await self._load(address)
            staged = await finish(repo)
            for watcher in self.watchers:
                await watcher.deleted(address)
            for snapshot in backups():
                snapshot.erased.add(owner_id)
            over = self._replacing[address] = asyncio.Event()
            try:
                await asyncio.to_thread(swap, repo, staged)
            except BaseException:
                self._close(address)  # Opening it again finishes the swap, before any write.
                raise
            finally:
                del self._replacing[address]
                over.set()
            self._notify_watchers(repo)
            return True

        deadline = time.monotonic() + _BACKUP_WAIT_SECONDS
        while True:
            if await self._exclusively(owner_id, run):
                return
            await asyncio.sleep(0.1)

    async def delete_agent(self, agent_id: str) -> None:
        async def run() -> None:
            await asyncio.to_thread(self.layout.mark_deleted, agent_id)
            await self._release(addresses)
            await asyncio.to_thread(self.layout.remove_agent, agent_id)

        addresses = addresses_of(agent_id)
        await self._exclusively(agent_id, run)

    async def replace_all(self, staging: Path) -> None:
        """Replaces every repository with those under `staging`, for a restore."""

        async def run() -> None:
            async with self.paused(_REPLACING_SECONDS):
                for addresses in (await asyncio.to_thread(self.layout.owners)).values():
                    await self._release(addresses)
                await asyncio.to_thread(self.layout.replace_all, staging)
            # Opening may move `main`, by settings that only a running memfs is sure to have.
            if self.watchers:
                for addresses in (await asyncio.to_thread(self.layout.owners)).values():
                    with suppress(Damaged):
                        self._notify_watchers(await self.open(addresses[0]))

        await asyncio.shield(run())

    @asynccontextmanager
    async def paused(self, seconds: float) -> AsyncIterator[None]:
        """Holds off writes during the block. After `seconds` they resume, and the block then fails."""
        over = asyncio.Event()

        def resume() -> None:
            self._pauses.discard(over)
            over.set()

        self._pauses.add(over)
        timer = asyncio.get_running_loop().call_later(seconds, resume)
        try:
            if self._running:
                await asyncio.wait(self._running)
            yield
            if over.is_set():
                raise Conflict(f"memfs could not pause its writes for this within {seconds:g} s; try again")
        finally:
            timer.cancel()
            resume()

    async def survey(self, watchers: Sequence[Watcher]) -> None:
        """Shows every agent's memory once to watchers that keep nothing on disk."""
        folder = self.layout.data_dir / "agents"
        for agent_id in await asyncio.to_thread(lambda: [path.name for path in folder.iterdir()]):
            try:
                repo = await self.open(Address(agent_id))
                for watcher in watchers:
                    watcher.head_moved(repo)
            except Exception as error:
                log.warning("memory not surveyed", extra={"agent_id": agent_id, "reason": str(error)})

    async def drain(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _exclusively(self, owner_id: str, work: Callable[[], Awaitable[T]]) -> T:
        async def locked() -> T:
            async with self._locks.setdefault(owner_id, asyncio.Lock()):
                for snapshot in list(self.snapshots):
                    await asyncio.to_thread(snapshot.keep, owner_id)
                return await work()

        while self._pauses:
            await next(iter(self._pauses)).wait()
        # A thread cannot be cancelled, so a caller that gives up must not release the lock under it.
        task = asyncio.create_task(locked())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)

    async def _was_replaced(self, repo: Repo, erasures_before: int) -> bool:
        await self._until_replaced(repo.address)
        return repo.erasures != erasures_before

    async def _until_replaced(self, address: Address) -> None:
        if over := self._replacing.get(address):
            await over.wait()

    async def _release(self, addresses: Sequence[Address]) -> None:
        for address in addresses:
            self._close(address)
        for address in addresses:
            for watcher in self.watchers:
                await watcher.deleted(address)
            await asyncio.to_thread(self.operations.forget, address)

    def _close(self, address: Address) -> None:
        self._recent.pop(address, None)
        self._open.pop(address, None)

    async def _create(self, drafts: dict[Address, Draft]) -> None:
        if not await asyncio.to_thread(self.layout.exists, next(iter(drafts))):
            await asyncio.to_thread(self.layout.create, drafts)
            for address in drafts:
                self._notify_watchers(await self._load(address))

    async def _load(self, address: Address) -> Repo:
        repo = self._open.get(address) or await asyncio.to_thread(self.layout.open, address)
        self._open[address] = self._recent[address] = repo
        return repo

    def _notify_watchers(self, repo: Repo) -> None:
        for watcher in self.watchers:
            watcher.head_moved(repo)

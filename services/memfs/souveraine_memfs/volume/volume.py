"""All the repositories of one shard: the way in for every service of this process."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary

from souveraine.errors import Conflict, Damaged, NotFound, SouveraineError
from souveraine.settings.schedules import ScheduleSettings
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.damage import faults
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.layout import Layout, addresses_of
from souveraine_memfs.volume.operations import OperationIndex
from souveraine_memfs.volume.snapshot import VolumeSnapshot

T = TypeVar("T")
_REPLACING_SECONDS = 24 * 3600


class Watcher(Protocol):
    """Add one to `Volume.watchers`. It is called on the event loop, while the owner's writes wait.

    A crash can swallow a call, so keep a cursor and compare it with the head.
    """

    def head_moved(self, repo: Repo) -> None:
        """After a commit, the first included. Note it and return."""

    async def deleted(self, address: Address) -> None:
        """Let go of the repository's folder, which is removed next. Do not wait for the volume here."""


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
        """Those of the backups under way. Each sees an owner's files before they change."""
        self._pauses: set[asyncio.Event] = set()
        self._most_open = most_open
        self._recent: OrderedDict[Address, Repo] = OrderedDict()
        # One that left `_recent` while in use is found here, so no repository is ever open twice.
        self._open: WeakValueDictionary[Address, Repo] = WeakValueDictionary()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._running: set[asyncio.Task[object]] = set()

    async def open(self, address: Address) -> Repo:
        """For reading. An open repository is returned at once, even while it is being written."""
        if repo := self._open.get(address):
            return self._keep(repo)
        return await self._exclusively(address.owner_id, lambda: self._load(address))

    async def read(self, repo: Repo, work: Callable[[], T]) -> T:
        """Runs `work` in a thread, beside any writer."""
        try:
            return await asyncio.to_thread(work)
        except Exception as error:
            if not isinstance(error, SouveraineError) or self._open.get(repo.address) is not repo:
                await self.explain(repo.address, error)
            raise

    async def explain(self, address: Address, error: Exception) -> None:
        """Raises the cause of a failure to use a repository, if that was its deletion or damage to it."""
        if not await asyncio.to_thread(self.layout.exists, address):
            raise NotFound(f"{address.owner_id} was deleted") from None
        path = self.layout.data_dir / address.folder / "memory.git"
        if isinstance(error, faults.UNREADABLE) and (
            fault := await asyncio.to_thread(faults.head_fault, path)
        ):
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
                    self._announce(repo)

        return await self._exclusively(address.owner_id, run)

    async def create_agent(self, agent_id: str, memory: Draft, subconscious: Draft) -> Repo:
        async def run() -> Repo:
            if await asyncio.to_thread(self.layout.is_deleted, agent_id):
                raise NotFound(f"{agent_id} was deleted, and its id cannot be used again")
            await self._create(dict(zip(addresses, (memory, subconscious), strict=True)))
            return await self._load(addresses[0])

        addresses = addresses_of(agent_id)
        return await self._exclusively(agent_id, run)

    async def choose(self, repo: Repo, choices: GitChoices) -> None:
        """Saves an agent's git switches. Watchers are told, since `main` or the remote may have changed."""
        await self.write(repo.address, lambda repo: repo.choose(choices))
        self._announce(repo)

    async def install_agent(self, agent_id: str, staging: Path) -> None:
        """Moves in a key and both repositories that were made under `staging`."""

        def install() -> None:
            if self.layout.is_deleted(agent_id) or self.layout.exists(addresses[0]):
                raise Conflict(f"the id {agent_id} is taken")
            self.layout.install(staging, addresses)

        async def run() -> None:
            await asyncio.to_thread(install)
            for address in addresses:
                self._announce(await self._load(address))

        addresses = addresses_of(agent_id)
        await self._exclusively(agent_id, run)

    async def repair(self, addresses: Sequence[Address], git: GitChoices) -> list[str]:
        """Of one owner's files. Says what it did."""

        async def run() -> list[str]:
            for address in addresses:
                self._close(address)
            done = await asyncio.to_thread(self.layout.repair, addresses, git)
            for address in addresses:
                self._announce(await self._load(address))
            return done

        return await self._exclusively(addresses[0].owner_id, run)

    async def delete_agent(self, agent_id: str) -> None:
        async def run() -> None:
            await asyncio.to_thread(self.layout.mark_deleted, agent_id)
            await self._let_go(addresses)
            await asyncio.to_thread(self.layout.remove_agent, agent_id)

        addresses = addresses_of(agent_id)
        await self._exclusively(agent_id, run)

    async def replace_all(self, staging: Path) -> None:
        """For a restore."""

        async def run() -> None:
            async with self.paused(_REPLACING_SECONDS):
                for addresses in (await asyncio.to_thread(self.layout.owners)).values():
                    await self._let_go(addresses)
                await asyncio.to_thread(self.layout.replace_all, staging)
            # Opening may move `main`, by settings that only a running memfs is sure to have.
            if self.watchers:
                for addresses in (await asyncio.to_thread(self.layout.owners)).values():
                    with suppress(Damaged):
                        self._announce(await self.open(addresses[0]))

        await asyncio.shield(run())

    @asynccontextmanager
    async def paused(self, seconds: float) -> AsyncIterator[None]:
        """No write runs during the block. If it takes too long, they resume, and it ends with an error."""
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

    async def _let_go(self, addresses: Sequence[Address]) -> None:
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
                self._announce(await self._load(address))

    async def _load(self, address: Address) -> Repo:
        repo = self._open.get(address) or await asyncio.to_thread(self.layout.open, address)
        self._open[address] = repo
        return self._keep(repo)

    def _keep(self, repo: Repo) -> Repo:
        self._recent[repo.address] = repo
        self._recent.move_to_end(repo.address)
        if len(self._recent) > self._most_open:
            self._recent.popitem(last=False)
        return repo

    def _announce(self, repo: Repo) -> None:
        for watcher in self.watchers:
            watcher.head_moved(repo)

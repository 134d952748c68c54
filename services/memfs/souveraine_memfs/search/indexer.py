"""Keeps indexes up with their repositories, behind the writes: keywords first, then vectors."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from souveraine.errors import NotFound
from souveraine_memfs.search.embedder import Embedder
from souveraine_memfs.search.index import Index
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume

log = logging.getLogger(__name__)
T = TypeVar("T")

GATHER_SECONDS = 1.0
"""Writes in quick succession share a transaction. A search does not wait for this."""


class RoundRobin:
    """Gives each repository that has work one step in turn, so that a large one holds up no other."""

    def __init__(self, step: Callable[[Address, Index], Awaitable[bool]]) -> None:
        self._step = step
        self._due: dict[Address, Index] = {}
        self._wake = asyncio.Event()

    def add(self, address: Address, index: Index, *, first: bool = False) -> None:
        self._due = {address: index} | self._due if first else self._due
        self._due[address] = index
        self._wake.set()

    async def run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            while self._due:
                address = next(iter(self._due))
                index = self._due.pop(address)
                try:
                    if not await self._step(address, index):
                        self._due[address] = index
                except NotFound:
                    continue
                except Exception:
                    # The next write or search tries again.
                    log.exception("indexing failed", extra={"repository": address.folder})


class Indexer:
    """Nothing is looked at on start: whatever a crash left undone, the next write or search finds."""

    def __init__(self, volume: Volume, embedder: Embedder) -> None:
        self._volume, self._embedder = volume, embedder
        self._indexes: WeakValueDictionary[Address, Index] = WeakValueDictionary()
        self._gathering: set[Address] = set()
        self._reading, self._embedding = RoundRobin(self._read), RoundRobin(self._embed)
        self._stepped = asyncio.Event()
        # Its own threads, so that no write queues behind a search.
        self._threads = ThreadPoolExecutor(3, "index")

    def head_moved(self, repo: Repo) -> None:
        address = repo.address
        # A new agent has only its blocks, and Aster's memory is indexed only if someone searches it.
        if address.folder.startswith("subconscious") or not repo.head.commit.parent_ids:
            return
        if address not in self._gathering:
            self._gathering.add(address)
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._gathered, address, self.index(repo))

    async def deleted(self, address: Address) -> None:
        """No index is held open, and a step that is under way ends as not found."""

    async def run(self) -> None:
        await asyncio.gather(self._reading.run(), self._embedding.run())

    def index(self, repo: Repo) -> Index:
        return self._indexes.setdefault(repo.address, Index(repo))

    def hurry(self, repo: Repo, *, reading: bool) -> None:
        (self._reading if reading else self._embedding).add(repo.address, self.index(repo), first=True)

    async def progress(self) -> None:
        """Returns after the next step, or soon."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stepped.wait(), 0.1)

    async def in_thread(self, address: Address, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except Exception as error:
            await self._volume.explain(address, error)
            raise

    def _gathered(self, address: Address, index: Index) -> None:
        self._gathering.discard(address)
        self._reading.add(address, index)

    def _announce_step(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    async def _read(self, address: Address, index: Index) -> bool:
        repo = await self._volume.open(address)
        done = await self.in_thread(address, lambda: index.read_some(repo))
        if done and self._embedder.name:
            self._embedding.add(address, index)
        self._announce_step()
        return done

    async def _embed(self, address: Address, index: Index) -> bool:
        await asyncio.sleep(self._embedder.rest_seconds)
        batch = await self.in_thread(address, lambda: index.next_batch(self._embedder.name or ""))
        if batch is None:
            return True
        vectors = await self._embedder.documents(list(batch.texts.values())) if batch.texts else None
        if vectors or not batch.texts:
            await self.in_thread(address, lambda: index.keep(batch, vectors))
        self._announce_step()
        return False

"""Updates the indexes in the background after writes: keywords first, then vectors."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from souveraine_memfs.search.embedder import Embedder
from souveraine_memfs.search.index import Index
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume
from souveraine_memfs.volume.work_queue import WorkQueue

T = TypeVar("T")

GATHER_SECONDS = 1.0
"""The delay that lets writes in quick succession share a transaction. A search does not wait for this."""


class Indexer:
    """It scans nothing at start: the next write or search finds whatever a crash left undone."""

    def __init__(self, volume: Volume, embedder: Embedder) -> None:
        self._volume, self._embedder = volume, embedder
        self._indexes: WeakValueDictionary[Address, Index] = WeakValueDictionary()
        self._gathering: set[Address] = set()
        self._reading, self._embedding = WorkQueue("indexing failed"), WorkQueue("indexing failed")
        self._stepped = asyncio.Event()
        # Its own threads, so that no write queues behind a search.
        self._threads = ThreadPoolExecutor(3, "index")

    def head_moved(self, repo: Repo) -> None:
        address = repo.address
        # A new agent has only its blocks, and Aster's memory is indexed only if someone searches it.
        if address.folder.startswith("subconscious") or not repo.head.commit.parent_ids:
            return
        self._gather(address, self.index(repo))

    async def deleted(self, address: Address) -> None:
        """No index is held open, and a step that is under way ends as not found."""

    async def run(self) -> None:
        await asyncio.gather(self._reading.run(), self._embedding.run())

    def index(self, repo: Repo) -> Index:
        return self._indexes.setdefault(repo.address, Index(repo))

    def prioritise(self, repo: Repo, *, reading: bool) -> None:
        queue, step = (self._reading, self._read) if reading else (self._embedding, self._embed)
        queue.add(repo.address, partial(step, repo.address, self.index(repo)), first=True)

    async def progress(self) -> None:
        """Waits until the next indexing step ends, but only briefly."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stepped.wait(), 0.1)

    async def in_thread(self, address: Address, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except Exception as error:
            await self._volume.raise_cause(address, error)
            raise

    def _gather(self, address: Address, index: Index) -> None:
        if address not in self._gathering:
            self._gathering.add(address)
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._gathered, address, index)

    def _gathered(self, address: Address, index: Index) -> None:
        self._gathering.discard(address)
        self._reading.add(address, partial(self._read_between_writes, address, index))

    def _announce_step(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    async def _read_between_writes(self, address: Address, index: Index) -> bool:
        """Gives way to a write, whose caller waits, and which would have to share the GIL with it."""
        if not self._volume.is_writing(address.owner_id):
            return await self._read(address, index)
        self._gather(address, index)
        return True

    async def _read(self, address: Address, index: Index) -> bool:
        repo = await self._volume.open(address)
        done = await self.in_thread(address, lambda: index.read_some(repo))
        if done and self._embedder.name:
            self._embedding.add(address, partial(self._embed, address, index))
        self._announce_step()
        return done

    async def _embed(self, address: Address, index: Index) -> bool:
        await asyncio.sleep(self._embedder.backoff_seconds)
        batch = await self.in_thread(address, lambda: index.next_batch(self._embedder.name or ""))
        if batch is None:
            return True
        vectors = await self._embedder.documents(list(batch.texts.values())) if batch.texts else None
        done = False
        if vectors or not batch.texts:
            done = await self.in_thread(address, lambda: index.store_vectors(batch, vectors))
        self._announce_step()
        return done

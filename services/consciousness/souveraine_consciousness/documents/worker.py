"""Takes documents from the store's queue: reads a new one into memfs, or removes a deleted one's text."""

import asyncio
import contextlib
import logging
import tempfile
import time

from cachetools import LRUCache

from souveraine.core.backend import Backend
from souveraine.core.documents import text
from souveraine.core.documents.originals import copy_original
from souveraine.errors import Invalid, NotFound, TooLarge, Unavailable
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.store.db.engine import Now
from souveraine.store.db.leases import LeaseLost
from souveraine.store.documents import attachments, originals, queue
from souveraine.store.documents.documents import Document
from souveraine_consciousness.documents.reader import ReaderDied, read_file

log = logging.getLogger(__name__)

MAX_TRIES = 3
_AT_ONCE = 2
"""Of attachments, and again of other documents, so that a message never waits behind a folder."""
_SWEEP_SECONDS = 1
_PROGRESS_SECONDS = 0.5
_INDEX_POLL_SECONDS = 0.1
_PAUSE_SECONDS = 2
_WRITING_PAUSE_SECONDS = 0.2
"""Memfs indexes what it is given at once, which slows every turn. This spreads that work thin."""


class DocumentWorker:
    """Works on one document of each user at a time, and users take turns."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tasks = TaskSet()
        self._busy: dict[bool, set[str]] = {True: set(), False: set()}
        """The users being served, for attachments and for other documents."""
        self._last_served = LRUCache[str, float](10_000)

    async def run(self) -> None:
        async with self._tasks, self._backend.bus.wake_ups(queue.WAKE_UP) as woken:
            await run_periodically(0, lambda: self._sweep(woken))

    async def _sweep(self, woken: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SWEEP_SECONDS):
                await woken.wait()
        woken.clear()
        due = await self._backend.store.read_small(queue.due)
        for document in sorted(due, key=lambda each: self._last_served.get(each.user_id, 0)):
            busy = self._busy[bool(document.attachment)]
            if document.user_id not in busy and len(busy) < _AT_ONCE:
                busy.add(document.user_id)
                self._last_served[document.user_id] = time.monotonic()
                self._tasks.start(self._serve(document, woken))

    async def _serve(self, due: Document, woken: asyncio.Event) -> None:
        seconds = self._backend.settings.consciousness.lease_seconds
        try:
            if claimed := await self._backend.store.write(queue.claim, due.id, seconds):
                await _Job(self._backend, claimed).run()
                self._backend.bus.note_change(due.user_id)
            woken.set()
        finally:
            self._busy[bool(due.attachment)].discard(due.user_id)


class _Job:
    def __init__(self, backend: Backend, document: Document) -> None:
        self._backend, self._store, self._document = backend, backend.store, document
        self._progress: dict[str, int] = {}

    async def run(self) -> None:
        store, document = self._store, self._document
        try:
            await self._under_lease()
        except LeaseLost:
            await store.write(queue.release, document, 0)
        except asyncio.CancelledError:
            with contextlib.suppress(Unavailable):
                await store.write(queue.release, document, 0, counts=False)
            raise
        except (ReaderDied, Unavailable, NotFound) as error:
            log.warning("a document is left for later", extra={"file_id": document.id, "reason": str(error)})
            if document.status in ("pending", "parsing") and isinstance(error, Unavailable):
                with contextlib.suppress(LeaseLost):
                    await store.write(queue.record, document, remark=f"it waits, since {error}")
            await store.write(queue.release, document, _PAUSE_SECONDS, counts=isinstance(error, ReaderDied))

    async def _under_lease(self) -> None:
        seconds = self._backend.settings.consciousness.lease_seconds
        working = asyncio.ensure_future(self._remove() if self._document.status == "deleted" else self._add())
        try:
            while not (await asyncio.wait([working], timeout=min(seconds / 5, _PROGRESS_SECONDS)))[0]:
                await self._store.write(
                    queue.record, self._document, lease_until=Now() + seconds, **self._progress
                )
                self._backend.bus.note_change(self._document.user_id)
            working.result()
        finally:
            working.cancel()

    async def _remove(self) -> None:
        await text.remove_text(await text.repository_of(self._backend, self._document), self._document.path)
        await self._store.write(queue.remove, self._document.id)

    async def _add(self) -> None:
        document = self._document
        repository = await text.repository_of(self._backend, document)
        if document.status != "embedding":
            try:
                parts, remark = await self._read()
                await text.write_parts(repository, document.id, document.path, parts, _WRITING_PAUSE_SECONDS)
            except (Invalid, TooLarge) as error:
                await text.remove_text(repository, document.path)
                await self._store.write(queue.fail, document, str(error))
                return
            self._progress = {"parts": len(parts), "parts_read": len(parts)}
            await self._store.write(
                queue.record, document, status="embedding", remark=remark, **self._progress
            )
        while (await repository.index_state()).unread:  # noqa: ASYNC110
            await asyncio.sleep(_INDEX_POLL_SECONDS)
        await self._store.write(queue.complete, document)

    async def _read(self) -> tuple[list[str], str]:
        document = self._document
        if document.tries > MAX_TRIES:
            raise Invalid(f"its reader crashed {MAX_TRIES} times; it may be damaged, or need too much memory")
        await self._store.write(queue.record, document, status="parsing")
        with tempfile.TemporaryFile(buffering=0) as file:
            await copy_original(self._backend, document, file)
            reading = await read_file(
                self._backend.settings.documents, document.kind, file, self._note_progress
            )
        return reading.parts, reading.remark

    def _note_progress(self, done: int, total: int) -> None:
        self._progress = {"parts": total, "parts_read": done}


async def drop_unclaimed_files(backend: Backend) -> None:
    """The sweep for uploads that were cut off, and for attachments whose messages are gone."""
    store = backend.store
    for document_id in await store.read(originals.abandoned_uploads):
        await store.write(originals.drop_upload, document_id)
    for agent_id in await store.read(attachments.agents_to_tidy):
        with contextlib.suppress(NotFound):  # It is being deleted.
            await store.write(attachments.tidy, agent_id)

"""Runs the embedding model: loads it when first needed, and backs off after a failure."""

import asyncio
import contextlib
import ctypes
import logging
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from souveraine.errors import SouveraineError
from souveraine.settings.memfs import MemfsSettings
from souveraine_memfs.search.models import model_for

if TYPE_CHECKING:
    from souveraine_memfs.search.vectors import Vectors

log = logging.getLogger(__name__)

_NICENESS = 5
"""Kept low: the thread sometimes holds the GIL, and then the whole process waits at its priority."""
_MAX_BACKOFF = {True: 300, False: 20}
"""Seconds, by whether it was loading that failed, since a retry may then mean a download."""
_SMALL_TALK = (
    *("Hello!", "Hi, how are you?", "What's up?", "I'm fine, and you?", "Nice to meet you."),
    *("Good morning!", "Good evening.", "Good night, sleep well.", "Goodbye, see you later."),
    *("Have a nice day!", "Thank you very much!", "Thanks, that helps.", "No problem.", "Sorry about that."),
    *("Okay, got it.", "Yes, sure.", "No, thanks.", "That's great!", "Haha, that's funny."),
    *("That sounds good.", "Go on, please.", "Try again."),
)
"""A multilingual model puts small talk in any language near one of these."""
_SMALL_TALK_CLOSENESS = 0.54
_NONSENSE = ("zkwpfh", "qjvbx tdrk", "asdfghjkl", "mnbvcz wq", "flimgorp", "rrttyy7")


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere the whole process would be lowered.
        os.nice(_NICENESS)


def _return_freed_memory() -> None:
    """Loading a model frees as much as it keeps, and glibc would hold on to that."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Embedder:
    def __init__(self, settings: MemfsSettings) -> None:
        self.name = None if settings.embedding.lower() == "none" else settings.embedding
        self.state = "idle" if self.name else "off"
        self.detail = ""
        self._model = model_for(settings)
        self._small_talk: Vectors | None = None
        self._loading: asyncio.Future[bool] | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._background = ThreadPoolExecutor(1, "embedding", _lower_priority)
        self._foreground = ThreadPoolExecutor(4, "query")

    @property
    def backoff_seconds(self) -> float:
        return max(0, self._retry_at - time.monotonic())

    async def query(self, text: str, seconds: float, *, with_nonsense: bool = False) -> "Vectors | None":
        """Embeds a query, or returns None if that takes too long. It never waits for a download.

        `with_nonsense` adds rows for some texts that mean nothing.
        """
        texts = [text, *_NONSENSE] if with_nonsense else [text]
        if not self.name or self.backoff_seconds:
            return None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                loading = self._load()
                while not loading.done():
                    if self.state == "downloading":
                        return None
                    await asyncio.wait([loading], timeout=0.05)
                return await self._embed(texts, query=True) if loading.result() else None
        return None

    def is_small_talk(self, query: "Vectors") -> bool:
        """Whether a query that this embedder made is a greeting, thanks or the like."""
        return bool(self._small_talk and query.closeness_to(self._small_talk) >= _SMALL_TALK_CLOSENESS)

    async def documents(self, texts: Sequence[str]) -> "Vectors | None":
        """Embeds texts for the index, or returns None after a failure."""
        return await self._embed(texts, query=False) if await asyncio.shield(self._load()) else None

    def _load(self) -> asyncio.Future[bool]:
        def load() -> None:
            try:
                self._model.load(self._report)
            except Exception as error:  # The hub, the runtime and the tokeniser each have their own.
                self._fail(error, loading=True)
                done.set_result(False)
            else:
                _return_freed_memory()
                self._report("ready", "")
                done.set_result(True)

        if self._loading is None or (self._loading.done() and not self._loading.result()):
            if not self._failures:
                self._report("loading", "")
            done: Future[bool] = Future()
            self._loading = asyncio.wrap_future(done)
            # A daemon, so that a download cannot hold up the process's end.
            threading.Thread(target=load, name="embedder", daemon=True).start()
        return self._loading

    async def _embed(self, texts: Sequence[str], *, query: bool) -> "Vectors | None":
        def vectors_of(texts: Sequence[str], query: bool) -> "Vectors":
            from souveraine_memfs.search.vectors import Vectors

            rows = self._model.embed(texts, query=query)
            return Vectors(rows[:2], rows[2:])

        def embed() -> "Vectors":
            vectors = vectors_of(texts, query)
            if not self._small_talk or not vectors.same_model(self._small_talk.probe):
                self._small_talk = vectors_of(_SMALL_TALK, True)
            return vectors

        try:
            pool = self._foreground if query else self._background
            vectors = await asyncio.get_running_loop().run_in_executor(pool, embed)
        except Exception as error:
            self._fail(error, loading=False)
            return None
        self._failures = 0
        self._report("ready", "")
        return vectors

    def _report(self, state: str, detail: str) -> None:
        self.state, self.detail = state, detail

    def _fail(self, error: Exception, *, loading: bool) -> None:
        cause = str(error) if isinstance(error, SouveraineError) else f"{type(error).__name__}: {error}"
        self._retry_at = time.monotonic() + min(2**self._failures, _MAX_BACKOFF[loading])
        self._failures += 1
        self._report("unavailable", " ".join(cause.split())[:200])
        log.warning("the embedder is unavailable", extra={"model": self.name, "cause": self.detail})

"""Caches the learnt dialects of a provider's models, and keeps them in the store."""

import asyncio
import contextlib
import hashlib
import logging
import time
from collections.abc import AsyncIterator

from cachetools import LRUCache

from souveraine.errors import Unavailable
from souveraine.settings.bifrost import ProviderSettings
from souveraine.store import Store
from souveraine.store.account import providers
from souveraine_bifrost.quirks.dialect import Dialect

log = logging.getLogger(__name__)

KEPT_SECONDS = 30 * 86_400
"""Providers change their rules, and a lesson costs only one refusal to learn again."""
_FIRST_TRY_SECONDS = 2
_MAX_MODELS = 4096


class DialectStore:
    def __init__(self, settings: ProviderSettings, store: Store | None) -> None:
        self._store = store
        self._seed = settings.model_dump_json(
            include={"base_url", "format", "tool_calling", "max_tokens_parameter"}
        )
        self._known = LRUCache[str, tuple[Dialect, float]](_MAX_MODELS)
        self._first_tries = LRUCache[str, asyncio.Event](_MAX_MODELS)

    async def of(self, model: str) -> Dialect:
        if model not in self._known:
            found = (
                await self._store.read_small(providers.find_dialect, self._key(model))
                if self._store
                else None
            )
            self._known.setdefault(
                model, (Dialect.model_validate(found[0]), found[1]) if found else (Dialect(), 0)
            )
        dialect, learned_at = self._known[model]
        return dialect if abs(time.time() - learned_at) < KEPT_SECONDS else Dialect()

    async def learn(self, model: str, before: Dialect, after: Dialect) -> None:
        if before != after and (known := await self.of(model)) != (
            better := known.with_lessons(before, after)
        ):
            await self.replace(model, better)

    async def replace(self, model: str, dialect: Dialect) -> None:
        self._known[model] = dialect, time.time()
        try:
            if self._store:
                await self._store.write(
                    providers.save_dialect, self._key(model), dialect.model_dump(mode="json")
                )
        except Unavailable as error:
            log.warning("a model's dialect was not saved", extra={"reason": str(error)})

    @contextlib.asynccontextmanager
    async def first_try(self, model: str) -> AsyncIterator[asyncio.Event]:
        """Makes passes that start together wait briefly for the first, to learn from its refusals.

        The event may be set early, once the provider has accepted the call.
        """
        if tried := self._first_tries.get(model):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_TRY_SECONDS):
                    await tried.wait()
        tried = self._first_tries.setdefault(model, asyncio.Event())
        try:
            yield tried
        finally:
            tried.set()

    def _key(self, model: str) -> str:
        return hashlib.sha256(f"{self._seed}\0{model}".encode()).hexdigest()

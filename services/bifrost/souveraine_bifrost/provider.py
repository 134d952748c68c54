"""One provider, and what is known about it."""

import asyncio
import contextlib
import time
from dataclasses import replace

from souveraine.service import Tasks
from souveraine.settings.bifrost import ProviderSettings
from souveraine_bifrost.dialect import Dialect, configured_dialect
from souveraine_bifrost.discovery import PROBES, LocalServer, listed_models
from souveraine_bifrost.endpoint import Endpoint
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.slots import Slots

DEFAULT_WINDOW = 32_768
PATIENCE_SECONDS = 1.5
"""How long a call waits for the model list, once per model."""
_FRESH_SECONDS = 60
_FRESH_SECONDS_AFTER_FAILURE = 1
_LEARNED_SECONDS = 3600
"""How long an overflow's lesson is kept, since the operator may enlarge the window."""
_MAX_NAMES = 4096


class Provider:
    def __init__(self, name: str, settings: ProviderSettings, endpoint: Endpoint, tasks: Tasks) -> None:
        self.name = name
        self.settings = settings
        self.endpoint = endpoint
        self.slots = Slots(lambda: settings.slots or (self._local.slots if self._local else None))
        self.models: dict[str, int] = {}
        self.list_error: ModelError | None = None
        self._tasks = tasks
        self._local: LocalServer | None = None
        self._loaded_windows: dict[str, int] = {}
        self._learned_windows: dict[str, tuple[int, float]] = {}
        self._dialects: dict[str, Dialect] = {}
        self._awaited: set[str] = set()
        self._fetching: asyncio.Task[None] | None = None
        self._stale_at = 0.0

    def window(self, model: str) -> int:
        reported = self._loaded_windows.get(model) or self.models.get(model)
        window = self.settings.context_window or reported
        learned, until = self._learned_windows.get(model, (0, 0))
        if time.monotonic() < until:
            return min(learned, window or learned)
        return window or (self._local.window if self._local else DEFAULT_WINDOW)

    def learn_window(self, model: str, window: int) -> None:
        self._learned_windows[model] = (window, time.monotonic() + _LEARNED_SECONDS)

    def dialect(self, model: str) -> Dialect:
        dialect = self._dialects.get(model) or configured_dialect(self.settings)
        if self._local and model not in self._dialects:
            dialect = replace(dialect, reasoning_field=self._local.reasoning_field)
        if self._local and self._local.drops_tools and self.settings.tool_calling == "auto":
            dialect = replace(dialect, tools_as_json=True)
        return dialect

    def answered(self, model: str, dialect: Dialect) -> None:
        """Keeps the dialect that worked. A model that was loaded for this call now shows its window."""
        first = model not in self._dialects
        if len(self._dialects) >= _MAX_NAMES:
            self._dialects.clear()
        self._dialects[model] = dialect
        if first and model not in self._loaded_windows and self._local and self._local.loads_on_demand:
            self.refresh()

    async def look_up(self, model: str) -> None:
        """Waits for the list only the first time that a model is missing from it."""
        if model in self.models or model in self._awaited:
            if time.monotonic() > self._stale_at:
                self.refresh()
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                # A fetch that is under way may be older than the model.
                if self._fetching:
                    await asyncio.shield(self._fetching)
                if model not in self.models:
                    await asyncio.shield(self.refresh())
        if len(self._awaited) >= _MAX_NAMES:
            self._awaited.clear()
        self._awaited.add(model)

    def refresh(self) -> asyncio.Task[None]:
        if self._fetching is None or self._fetching.done():
            self._fetching = self._tasks.start(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        try:
            models = listed_models(await self.endpoint.get(f"{self.endpoint.api}/models"))
        except ModelError as error:
            self.list_error = error
            self._stale_at = time.monotonic() + _FRESH_SECONDS_AFTER_FAILURE
            return
        self._stale_at = time.monotonic() + _FRESH_SECONDS
        # Local servers leave windows out of the list, so a provider that gives them is not asked further.
        if not any(models.values()):
            probing = self._tasks.start(self._probe())
            await asyncio.wait([probing], timeout=PATIENCE_SECONDS / 2)
        for name, window in models.items():
            if window != self.models.get(name, window):
                self._learned_windows.pop(name, None)
        self.models, self.list_error = models, None

    async def _probe(self) -> None:
        async def ask(path: str) -> None:
            with contextlib.suppress(ModelError):
                if local := PROBES[path](await self.endpoint.get(self.endpoint.native + path)):
                    self._local = local
                    self._loaded_windows |= local.windows

        await asyncio.gather(*map(ask, PROBES))

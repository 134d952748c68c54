"""One provider, and what is known about its models."""

import asyncio
import contextlib
import hashlib
import re
import time
from urllib.parse import urlencode, urlsplit

from cachetools import LRUCache

from souveraine.runtime.service import TaskSet
from souveraine.settings.bifrost import ProviderSettings
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.providers import catalog
from souveraine_bifrost.providers.discovery import (
    PROBES,
    Listing,
    LocalServer,
    lacks_vision,
    listed_models,
    reported_window,
)
from souveraine_bifrost.providers.endpoint import Endpoint
from souveraine_bifrost.providers.slots import Slots
from souveraine_bifrost.quirks.dialect import Dialect, Quirk
from souveraine_bifrost.quirks.dialect_store import DialectStore

DEFAULT_WINDOW = 32_768
LIST_WAIT_SECONDS = 1.5
"""How long a call waits for the model list, once per model."""
_FRESH_SECONDS = 60
_FRESH_SECONDS_AFTER_FAILURE = 1
_LEARNED_SECONDS = 3600
"""How long a window named in an overflow error is kept, since the operator may enlarge the window."""
_MAX_NAMES = 4096
_MAX_PAGES = 20


class Provider:
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        endpoint: Endpoint,
        dialects: DialectStore,
        tasks: TaskSet,
    ) -> None:
        self.name = name
        self.settings = settings
        self.endpoint = endpoint
        self.dialects = dialects
        self.slots = Slots(self.slot_limit)
        self.models: dict[str, Listing] = {}
        self.list_error: ModelError | None = None
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        self.account = hashlib.sha256(f"{endpoint.api}\0{key}".encode()).hexdigest()
        self._tasks = tasks
        self._is_ollama_cloud = urlsplit(endpoint.api).hostname == "ollama.com"
        self._local: LocalServer | None = None
        self._loaded_windows: dict[str, int] = {}
        self._learned_windows: dict[str, tuple[int, float]] = {}
        self._looked_up = LRUCache[str, bool](_MAX_NAMES)
        """The names that have been looked up, and whether each has answered since."""
        self._lacks_vision = LRUCache[str, bool](_MAX_NAMES)
        self._fetching: asyncio.Task[None] | None = None
        self._stale_at = 0.0

    def slot_limit(self) -> int | None:
        return self.settings.slots or (self._local.slots if self._local else None)

    def window(self, model: str) -> int:
        local = self._local_server(model)
        return self.known_window(model) or (local.window if local else DEFAULT_WINDOW)

    def known_window(self, model: str) -> int:
        """The model's context window, or 0 if no setting, page, error or catalogue gives it."""
        listing = self._listing(model) or Listing()
        reported = self._loaded_windows.get(model) or listing.loaded_window or listing.window
        window = self.settings.context_window or reported
        learned, until = self._learned_windows.get(model, (0, 0))
        if time.monotonic() < until:
            return min(learned, window or learned)
        if local := self._local_server(model):
            return window or (0 if local.loads_on_demand else local.window)
        return window or catalog.known_window(self.endpoint.api, model)

    def learn_window(self, model: str, window: int) -> None:
        self._learned_windows[model] = (window, time.monotonic() + _LEARNED_SECONDS)

    def price(self, model: str, usage: Usage) -> float | None:
        """The cost in dollars, if known. A local model is free unless the operator named a price."""
        if usage.HasField("dollars"):
            return usage.dollars
        local = self._local_server(model)
        if not local and (known := catalog.known_price(self.endpoint.api, model, usage)) is not None:
            return known
        prices = self.settings.prices
        if price := prices.get(model) or prices.get(f"{self.name}/{model}") or prices.get("*"):
            return catalog.price_at(price, usage)
        return 0 if local else None

    def unused_prices(self) -> list[str]:
        """The models whose configured price is ignored, because the catalogue has one."""
        names = (name.removeprefix(f"{self.name}/") for name in self.settings.prices)
        hosted = (name for name in names if not self._local_server(name))
        return [name for name in hosted if catalog.known_price(self.endpoint.api, name, Usage()) is not None]

    def lacks(self, model: str) -> bool:
        """Whether its list, if it has one, leaves the model out."""
        if self.list_error or not self.models or (self._local and not self._local.loads_on_demand):
            return False
        return self._listing(model) is None

    async def dialect(self, model: str) -> Dialect:
        """The model's learnt dialect, combined with the settings and the provider's own pages."""
        dialect, settings = await self.dialects.of(model), self.settings
        listing, local = self._listing(model) or Listing(), self._local_server(model)
        quirks = {
            Quirk.JSON_TOOLS: settings.tool_calling == "json"
            or (settings.tool_calling == "auto" and local is not None and local.drops_tools),
            Quirk.MAX_COMPLETION_TOKENS: settings.max_tokens_parameter == "max_completion_tokens",
            Quirk.LOW_DEFAULT_CAP: self.endpoint.format.requires_output_cap or model.startswith("accounts/"),
            Quirk.SCHEMA_IN_PROMPT: self._runs_in_cloud(model),
        }
        # A local server decodes by the whole schema, whose bounds keep a small model from running on.
        loose = {"strict"} if local or settings.tool_calling == "json" else set()
        images = {"images"} if self._lacks_vision.get(model) else set()
        return dialect.changed(
            reasoning_field="reasoning" if local and local.is_ollama else dialect.reasoning_field,
            quirks=dialect.quirks.union(quirk for quirk, holds in quirks.items() if holds),
            refused=dialect.refused | listing.refused | loose | images,
            output_limit=dialect.output_limit or listing.output_limit,
        )

    def answered(self, model: str) -> None:
        """Notes a success. A model that was loaded for this call can then be asked for its window."""
        first, self._looked_up[model] = not self._looked_up.get(model), True
        if first and model not in self._loaded_windows and self._local and self._local.loads_on_demand:
            self.refresh()
            self._tasks.start(self._fetch_details(model))

    async def look_up(self, model: str) -> None:
        """Fetches what the provider says of a model. It waits only the first time for each name."""
        if model in self._looked_up:
            if time.monotonic() > self._stale_at:
                self.refresh()
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LIST_WAIT_SECONDS):
                # A fetch that is under way may be older than the model.
                if self._fetching and model not in self.models:
                    await asyncio.shield(self._fetching)
                if model not in self.models:
                    await asyncio.shield(self.refresh())
                await asyncio.shield(self._tasks.start(self._fetch_details(model)))
        self._looked_up.setdefault(model, False)

    def refresh(self) -> asyncio.Task[None]:
        if self._fetching is None or self._fetching.done():
            self._fetching = self._tasks.start(self._fetch())
        return self._fetching

    def _listing(self, model: str) -> Listing | None:
        spellings = (model, f"{model}:latest", f"models/{model}")
        if listing := next(filter(None, map(self.models.get, spellings)), None):
            return listing
        # Anthropic lists a model by its dated name alone.
        dated = re.compile(re.escape(model) + r"-\d{8}")
        return self.models.get(next(filter(dated.fullmatch, self.models), ""))

    def _runs_in_cloud(self, model: str) -> bool:
        listed_so = self._local is None and self.models.get(model, Listing()).in_ollama_cloud
        return self._is_ollama_cloud or listed_so or model.endswith((":cloud", "-cloud"))

    def _local_server(self, model: str) -> LocalServer | None:
        return None if self._runs_in_cloud(model) else self._local

    async def _fetch(self) -> None:
        try:
            models = await self._list()
        except ModelError as error:
            self.list_error = error
            self._stale_at = time.monotonic() + _FRESH_SECONDS_AFTER_FAILURE
            return
        self._stale_at = time.monotonic() + _FRESH_SECONDS
        # Local servers leave windows out of the list, so a provider that gives them is not asked further.
        hosted = self._is_ollama_cloud or any(listing.window for listing in models.values())
        if not hosted and not catalog.is_hosted(self.endpoint.api):
            probing = self._tasks.start(self._probe())
            await asyncio.wait([probing], timeout=LIST_WAIT_SECONDS / 2)
        for name, listing in models.items():
            if listing != self.models.get(name, listing):
                self._learned_windows.pop(name, None)
        self.models, self.list_error = models, None

    async def _list(self) -> dict[str, Listing]:
        models: dict[str, Listing] = {}
        query = ""
        for _ in range(_MAX_PAGES):
            page = await self.endpoint.get(f"{self.endpoint.api}/models{query}")
            models |= listed_models(page)
            if not (isinstance(page, dict) and page.get("has_more") and page.get("last_id")):
                break
            query = f"?{urlencode({'after_id': page['last_id']})}"
        return models

    async def _probe(self) -> None:
        async def ask(path: str) -> None:
            with contextlib.suppress(ModelError):
                if local := PROBES[path](await self.endpoint.get(self.endpoint.native + path)):
                    self._local = local
                    self._loaded_windows |= local.windows

        await asyncio.gather(*map(ask, PROBES))

    async def _fetch_details(self, model: str) -> None:
        """Asks about one model, which is how Ollama and llama.cpp's router give details."""
        native, local, page = self.endpoint.native, self._local_server(model), None
        with contextlib.suppress(ModelError):
            if self._runs_in_cloud(model) or (local and local.is_ollama):
                page = await self.endpoint.get(f"{native}/api/show", {"model": model})
            elif local and local.is_router:
                query = urlencode({"model": model, "autoload": "false"})
                page = await self.endpoint.get(f"{native}/props?{query}")
        self._lacks_vision[model] = lacks_vision(page)
        # A local Ollama loads a model with less than the window that it shows.
        if (window := reported_window(page)) and not (local and local.is_ollama):
            self._loaded_windows[model] = window

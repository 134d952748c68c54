"""Resolves model handles and tiers to providers."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from sqlalchemy import Connection

from souveraine.domain.text import clean, one_line
from souveraine.errors import Unavailable
from souveraine.local.starter_link import StarterLink
from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.settings.bifrost import DEFAULT_PROVIDER, ProviderSettings
from souveraine.store import Store
from souveraine.store.account.providers import StoredProvider, list_providers
from souveraine.store.account.server_choices import get_choices
from souveraine.v1.bifrost_pb2 import Model, ModelChoice
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.providers import stored_providers
from souveraine_bifrost.providers.endpoint import Endpoint, open_session
from souveraine_bifrost.providers.provider import DEFAULT_WINDOW, LIST_WAIT_SECONDS, Provider
from souveraine_bifrost.quirks.dialect_store import DialectStore
from souveraine_bifrost.routing.model_roles import DEFAULT_ROLE, TIER_ROLES, configured_roles
from souveraine_bifrost.routing.usage_meter import UsageMeter

_MAX_REASON_CHARACTERS = 500
_SHORTEST_KEY = 4
"""Anything shorter is a placeholder, and blanking it out would garble every message."""
_RELOAD_SECONDS = 2
"""How long a change that another bifrost saved may go unseen."""


@dataclass(frozen=True)
class Target:
    """A model at a provider."""

    provider: Provider
    name: str
    handle: str

    def describe(self) -> Model:
        provider, name = self.provider, self.name
        seed = f"{provider.account}\0{stored_providers.public_settings(provider.settings)}\0{name}"
        return Model(
            handle=self.handle,
            provider=provider.name,
            name=name,
            context_window=provider.window(name),
            window_assumed=not provider.known_window(name),
            revision=hashlib.sha256(seed.encode()).hexdigest()[:16],
            gone=f"the provider {provider.name} does not list it" if provider.lacks(name) else "",
            priced=provider.price(name, Usage()) is not None,
            input_price=1000 * (provider.price(name, Usage(prompt_tokens=1000)) or 0),
            output_price=1000 * (provider.price(name, Usage(completion_tokens=1000)) or 0),
        )


class ModelRouter:
    """Holds the providers. Without a store it has only those in the settings, and records nothing."""

    def __init__(
        self, settings: Settings, store: Store | None, session: aiohttp.ClientSession, tasks: TaskSet
    ) -> None:
        self.settings = settings.bifrost
        self.meter = UsageMeter(settings, store, tasks)
        self.providers: dict[str, Provider] = {}
        self.stored: dict[str, StoredProvider] = {}
        self.unusable: dict[str, str] = {}
        """By name, why a stored provider cannot be used."""
        self.saved_roles: dict[str, str] = {}
        self.roles = configured_roles(self.settings)
        """The handles of the default model and the tiers, where there are any."""
        self.configured = self.settings.all_providers
        """The providers that the settings name, without a starter that is no longer wanted."""
        self.starter = StarterLink(folder) if (folder := settings.starter.link_folder) else None
        self._server, self._store, self._session, self._tasks = settings, store, session, tasks
        self._first_model = ""
        self._removed: set[str] = set()
        self._reload_at = 0.0

    async def reload(self) -> None:
        self._reload_at = time.monotonic() + _RELOAD_SECONDS
        rows, self.saved_roles = await self._store.read_small(_read_stored) if self._store else ([], {})
        self.roles = configured_roles(self.settings) | self.saved_roles
        stored = {one.name: one for one in rows if one.settings}
        self._removed = {one.name for one in rows if not one.settings}
        configured = self.settings.all_providers
        if self.starter:
            handles = filter(None, self.roles.values())
            in_use = DEFAULT_ROLE not in self.saved_roles or any(
                h.startswith(f"{DEFAULT_PROVIDER}/") for h in handles
            )
            self.starter.want(in_use)
            if not in_use:
                configured = {}
                self._removed.add(DEFAULT_PROVIDER)
        if (stored, configured) == (self.stored, self.configured) and self.providers and not self.unusable:
            return
        self.configured = configured
        wanted, unusable = dict(configured), {}
        for name, one in stored.items():
            try:
                wanted[name] = stored_providers.with_key(self._server, one)
            except Unavailable as error:
                unusable[name] = str(error)
        self.providers = {name: self._provider(name, settings) for name, settings in wanted.items()}
        self.stored, self.unusable = stored, unusable

    def _provider(self, name: str, settings: ProviderSettings) -> Provider:
        if (provider := self.providers.get(name)) and provider.settings == settings:
            return provider
        endpoint = Endpoint(self._session, settings, self.settings)
        provider = Provider(name, settings, endpoint, DialectStore(settings, self._store), self._tasks)
        provider.refresh()
        return provider

    async def reload_if_stale(self) -> None:
        if time.monotonic() > self._reload_at:
            with suppress(Unavailable):
                await self.reload()

    async def choose(self, choice: ModelChoice) -> Target:
        await self.reload_if_stale()
        tier = self._tier_handle(choice)
        handle = tier or choice.handle or self.roles[DEFAULT_ROLE] or await self._first_chat_model()
        provider, name = self._split(handle)
        if self.starter and self.is_starter(provider.name):
            _require_ready(self.starter)
        await provider.look_up(name)
        return Target(provider, name, handle if handle == choice.handle else f"{provider.name}/{name}")

    def _tier_handle(self, choice: ModelChoice) -> str | None:
        return self.roles.get(TIER_ROLES.get(choice.tier, ""))

    def is_starter(self, provider: str) -> bool:
        return self.starter is not None and provider in self.configured and provider not in self.stored

    async def describe(self, choice: ModelChoice) -> Model:
        """Describes the chosen model. It never fails, since agents can be made and read without a model."""
        try:
            model = (await self.choose(choice)).describe()
            model.for_tier = bool(self._tier_handle(choice))
            return model
        except ModelError as error:
            window = self.settings.context_window or DEFAULT_WINDOW
            gone = self.redact(str(error))
            return Model(
                handle=choice.handle,
                name=choice.handle,
                context_window=window,
                window_assumed=True,
                gone=gone,
            )

    def _split(self, handle: str) -> tuple[Provider, str]:
        prefix, _, name = handle.partition("/")
        if name and (prefix in self.providers or prefix in self.unusable):
            return self._named(prefix), name
        if name and prefix in self._removed:
            raise ModelError(f"the provider {prefix} has been removed: add it again, or choose another model")
        # Adding a provider must not take a bare name away from the one that had it.
        usual = [*self.configured] or [*self.providers]
        if len(usual) > 1 and DEFAULT_PROVIDER not in usual:
            raise ModelError(f"the model {handle} names no provider; there are {', '.join(self.providers)}")
        return self._first_provider(), handle

    def _named(self, name: str) -> Provider:
        if name in self.unusable:
            raise ModelError(f"the key of the provider {name} cannot be used: {self.unusable[name]}")
        return self.providers[name]

    def _first_provider(self) -> Provider:
        if not self.providers:
            raise ModelError("no provider is configured: an operator can connect one in the browser")
        return self._named(next(iter(self.providers)))

    async def _first_chat_model(self) -> str:
        provider = self._first_provider()
        if not provider.models:
            await asyncio.wait([provider.refresh()], timeout=LIST_WAIT_SECONDS)
        if not provider.models:
            problem = provider.list_error or "has listed no chat model"
            raise ModelError(
                f"bifrost.default_model is not set, and {provider.endpoint.api}/models {problem}"
            )
        # Ollama lists its newest model first, and pulling one should not change who is speaking.
        if self._first_model not in provider.models:
            self._first_model = next(iter(provider.models))
        return f"{provider.name}/{self._first_model}"

    async def listed(self) -> list[Target]:
        """Lists every provider's chat models. For a slow provider, its last list is used."""
        await self.reload_if_stale()
        if self.providers:
            fetches = [provider.refresh() for provider in self.providers.values()]
            await asyncio.wait(fetches, timeout=LIST_WAIT_SECONDS)
        found = dict.fromkeys(
            (provider, name) for provider in self.providers.values() for name in provider.models
        )
        configured = [*self.roles.values(), *self.settings.fallback_models]
        for handle in filter(None, configured):
            with suppress(ModelError):
                provider, name = self._split(handle)
                if (provider, f"{name}:latest") not in found:
                    found.setdefault((provider, name))
        return [Target(provider, name, f"{provider.name}/{name}") for provider, name in found]

    def shortest_handle(self, provider: Provider, name: str) -> str:
        bare = provider.name == DEFAULT_PROVIDER and name.split("/")[0] not in self.providers
        return name if bare else f"{provider.name}/{name}"

    def redact(self, reason: str) -> str:
        """An error as one short line without API keys. Providers quote the key that they reject."""
        for provider in self.providers.values():
            key = provider.settings.api_key
            if key and len(key) >= _SHORTEST_KEY:
                reason = reason.replace(key.get_secret_value(), "[key]")
        return clean(one_line(reason)[:_MAX_REASON_CHARACTERS])


def _read_stored(connection: Connection) -> tuple[list[StoredProvider], dict[str, str]]:
    return list_providers(connection), get_choices(connection, "models")


def _require_ready(starter: StarterLink) -> None:
    stage, reason = starter.stage()
    if stage != "ready":
        problem = reason or f"the starter model is still {stage}"
        raise ModelError(f"{problem}. An operator can connect a provider in the browser")


@asynccontextmanager
async def open_models(settings: Settings, store: Store | None = None) -> AsyncIterator[ModelRouter]:
    async with open_session(settings.bifrost) as session, TaskSet() as tasks:
        models = ModelRouter(settings, store, session, tasks)
        await models.reload()
        yield models

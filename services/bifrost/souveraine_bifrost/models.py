"""From handles and tiers to providers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from souveraine.service import Tasks
from souveraine.settings.bifrost import DEFAULT_PROVIDER, BifrostSettings
from souveraine.text import clean
from souveraine.v1.bifrost_pb2 import TIER_FAST, TIER_REASONING, TIER_STRUCTURED, Model, ModelChoice
from souveraine_bifrost.endpoint import Endpoint, open_session
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.provider import PATIENCE_SECONDS, Provider

_MAX_REASON_CHARACTERS = 500
_SHORTEST_KEY = 4
"""Anything shorter is a placeholder, and blanking it out would garble every message."""


@dataclass(frozen=True)
class Target:
    provider: Provider
    name: str
    handle: str

    def describe(self) -> Model:
        window = self.provider.window(self.name)
        return Model(handle=self.handle, provider=self.provider.name, name=self.name, context_window=window)


class Models:
    def __init__(self, settings: BifrostSettings, providers: dict[str, Provider]) -> None:
        self.settings = settings
        self.providers = providers
        tiers = settings.tiers
        self._tiers = {
            TIER_FAST: tiers.fast,
            TIER_STRUCTURED: tiers.structured,
            TIER_REASONING: tiers.reasoning,
        }
        self._first_model = ""

    async def choose(self, choice: ModelChoice) -> Target:
        tier = self._tiers.get(choice.tier)
        handle = tier or choice.handle or self.settings.default_model or await self._first_chat_model()
        provider, name = self._split(handle)
        await provider.look_up(name)
        return Target(provider, name, handle if handle == choice.handle else f"{provider.name}/{name}")

    def _split(self, handle: str) -> tuple[Provider, str]:
        prefix, _, name = handle.partition("/")
        if name and prefix in self.providers:
            return self.providers[prefix], name
        if DEFAULT_PROVIDER in self.providers:
            return self.providers[DEFAULT_PROVIDER], handle
        if len(self.providers) > 1:
            raise ModelError(f"the model {handle} names no provider; there are {', '.join(self.providers)}")
        return self._first_provider(), handle

    def _first_provider(self) -> Provider:
        if not self.providers:
            raise ModelError("no provider is configured: set bifrost.base_url, or run `souveraine init`")
        return next(iter(self.providers.values()))

    async def _first_chat_model(self) -> str:
        provider = self._first_provider()
        if not provider.models:
            await asyncio.wait([provider.refresh()], timeout=PATIENCE_SECONDS)
        if not provider.models:
            problem = provider.list_error or "has listed no chat model"
            raise ModelError(
                f"bifrost.default_model is not set, and {provider.endpoint.api}/models {problem}"
            )
        # Ollama lists its newest model first, and pulling one should not change who is speaking.
        if self._first_model not in provider.models:
            self._first_model = next(iter(provider.models))
        return f"{provider.name}/{self._first_model}"

    async def listed(self, patience: float | None = PATIENCE_SECONDS) -> list[Target]:
        """Every provider's chat models. One that is slow to answer is listed as it last was."""
        if self.providers:
            await asyncio.wait([provider.refresh() for provider in self.providers.values()], timeout=patience)
        found = dict.fromkeys(
            (provider, name) for provider in self.providers.values() for name in provider.models
        )
        settings = self.settings
        for handle in filter(
            None, [settings.default_model, *self._tiers.values(), *settings.fallback_models]
        ):
            with suppress(ModelError):
                provider, name = self._split(handle)
                if (provider, f"{name}:latest") not in found:
                    found.setdefault((provider, name))
        return [Target(provider, name, f"{provider.name}/{name}") for provider, name in found]

    def shortest_handle(self, target: Target) -> str:
        bare = target.provider.name == DEFAULT_PROVIDER and target.name.split("/")[0] not in self.providers
        return target.name if bare else target.handle

    def readable(self, reason: str) -> str:
        """One short line with no key in it. Providers quote the key that they reject."""
        for provider in self.providers.values():
            key = provider.settings.api_key
            if key and len(key) >= _SHORTEST_KEY:
                reason = reason.replace(key.get_secret_value(), "[key]")
        return clean(" ".join(reason.split())[:_MAX_REASON_CHARACTERS])


@asynccontextmanager
async def open_models(settings: BifrostSettings) -> AsyncIterator[Models]:
    async with open_session(settings) as session, Tasks() as tasks:
        providers = {
            name: Provider(name, provider, Endpoint(session, provider, settings), tasks)
            for name, provider in settings.all_providers.items()
        }
        for provider in providers.values():
            provider.refresh()
        yield Models(settings, providers)

"""Trying a provider before it is saved, for `souveraine init` and for the API."""

import asyncio
import re
from collections.abc import Sequence

from souveraine.errors import Unavailable
from souveraine.settings import Settings
from souveraine.settings.bifrost import ProviderSettings
from souveraine.v1.bifrost_pb2 import ModelChoice, Proof, ProofStep, Trial
from souveraine_bifrost.providers.known_providers import HOSTED
from souveraine_bifrost.routing.models import ModelRouter, open_models
from souveraine_bifrost.routing.proof import prove


async def offered_models(models: ModelRouter) -> list[str]:
    """The first provider's chat models. Raises if there are none."""
    provider = next(iter(models.providers.values()))
    await asyncio.wait([provider.refresh()])
    if not provider.models:
        problem = provider.list_error or "lists no chat model"
        raise Unavailable(models.redact(f"{provider.endpoint.api}/models {problem}"))
    return [*provider.models]


def preferred_model(offered: Sequence[str], patterns: Sequence[str]) -> str:
    return next((name for pattern in patterns for name in offered if re.search(pattern, name)), offered[0])


async def try_provider(settings: Settings, name: str, provider: ProviderSettings, model: str) -> Trial:
    """Lists its models, and proves `model` or else the one that `init` would choose. Nothing is stored."""
    bifrost = settings.bifrost.model_copy(update={"base_url": None, "providers": {name: provider}})
    starter = settings.starter.model_copy(update={"link_folder": None})
    async with open_models(settings.model_copy(update={"bifrost": bifrost, "starter": starter})) as models:
        try:
            offered = await offered_models(models)
        except Unavailable as error:
            if not model:
                step = ProofStep(name="list of models", status="failed", detail=str(error))
                return Trial(proof=Proof(steps=[step]))
            offered = []
        patterns = next((one.preferred for one in HOSTED.values() if one.base_url == provider.base_url), ())
        handle = f"{name}/{model or preferred_model(offered, patterns)}"
        return Trial(models=offered, proof=await prove(models, ModelChoice(handle=handle)))

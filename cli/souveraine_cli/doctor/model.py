"""Checks that the default model and the tiers' models work, and that each agent's model still exists."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from souveraine.errors import SouveraineError
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine.store.account.server_choices import get_choices
from souveraine.store.agent.model_choices import agents_by_model
from souveraine.v1 import bifrost_pb2 as pb
from souveraine.v1.bifrost_pb2 import Model, ModelChoice, Proof, ProveRequest
from souveraine_bifrost.routing.models import open_models
from souveraine_bifrost.routing.proof import prove
from souveraine_cli.doctor.finding import Finding
from souveraine_cli.doctor.storage import read_if_possible

Describe = Callable[[ModelChoice], Awaitable[Model]]
Prove = Callable[[ModelChoice], Awaitable[Proof]]

_PROOF_SECONDS = 600
_MIN_WINDOW_TOKENS = 8192
_AGENTS_NAMED = 10
_CONNECT = "Start the model's server, or connect another with `souveraine init`."
_CHOICES = {
    "model": ModelChoice(),
    "fast": ModelChoice(tier=pb.TIER_FAST),
    "structured": ModelChoice(tier=pb.TIER_STRUCTURED),
    "reasoning": ModelChoice(tier=pb.TIER_REASONING),
}


async def check_model(settings: Settings, peers: Peers | None) -> list[Finding]:
    """Checks the models, through bifrost if it runs, since only it is sure to have the providers' keys."""
    caps = await read_if_possible(settings, lambda connection: get_choices(connection, "caps"))
    settings = settings.model_copy(update={"soul": settings.soul.overridden_by(caps or {})})
    if peers:
        bifrost = peers.bifrost
        return await _check(
            settings,
            bifrost.Describe,
            lambda choice: bifrost.Prove(ProveRequest(model=choice), timeout=_PROOF_SECONDS),
        )
    if settings.bifrost.configured:
        async with open_models(settings) as models:
            return await _check(settings, models.describe, partial(prove, models))
    saved = await read_if_possible(settings, lambda connection: get_choices(connection, "models"))
    if handle := (saved or {}).get("default"):
        return [
            Finding("model", "warning", f"{handle} was not tried", "Start the server, which has its key.")
        ]
    detail = "no provider is set" + ", so the small starter model is used" * settings.starter.enabled
    return [Finding("model", "warning", detail, "Connect a better one with `souveraine init`.")]


async def check_agents_models(settings: Settings, describe: Describe) -> list[Finding]:
    """Finds the agents whose model is gone or has no price."""
    users, stored_providers = await read_if_possible(settings, agents_by_model) or ({}, set())
    found = []
    for handle, names in users.items():
        model = await describe(ModelChoice(handle=handle))
        prefix = handle.partition("/")[0]
        # Without a running server, a provider that was added through the API cannot be asked.
        if model.gone and (prefix not in stored_providers or model.provider == prefix):
            who = ", ".join(names[:_AGENTS_NAMED]) + (
                f" and {len(names) - _AGENTS_NAMED} more" * (len(names) > _AGENTS_NAMED)
            )
            remedy = "Give each another model, or null for the default: PATCH /v1/agents/{id} with `model`."
            found.append(
                Finding("agents", "warning", f"the model {handle} of {who} is gone: {model.gone}", remedy)
            )
        elif model.revision:
            found += _check_price(settings, model)
    return found


async def _check(settings: Settings, describe: Describe, prove_one: Prove) -> list[Finding]:
    found, proven = [], set()
    for name, choice in _CHOICES.items():
        if (revision := (await describe(choice)).revision) not in proven:
            proven.add(revision)
            found += await _check_proof(settings, name, prove_one(choice))
    return found + await check_agents_models(settings, describe)


async def _check_proof(settings: Settings, role: str, proving: Awaitable[Proof]) -> list[Finding]:
    tier = "" if role == "model" else f"the {role} tier: "
    try:
        proof = await asyncio.wait_for(proving, _PROOF_SECONDS)
    except (TimeoutError, SouveraineError) as error:
        return [
            Finding("model", "failed", tier + (str(error) or f"no answer in {_PROOF_SECONDS} s"), _CONNECT)
        ]
    model, faults = proof.model, [step for step in proof.steps if step.status != "ok"]
    detail = "; ".join(f"{step.name}: {step.detail}" for step in faults)
    if any(step.status == "failed" for step in faults):
        return [Finding("model", "failed", tier + detail, _CONNECT)]
    found = [
        Finding("model", "ok", f"{tier}{model.handle} calls a tool, reads its result and answers in JSON")
    ]
    if faults:
        remedy = "A larger model uses tools more reliably: `souveraine init` connects one."
        found = [Finding("model", "warning", f"{tier}{model.handle}: {detail}", remedy)]
    found += _check_price(settings, model)
    return found if tier else [*found, _check_window(model)]


def _check_price(settings: Settings, model: Model) -> list[Finding]:
    if model.priced or not settings.soul.has_money_caps:
        return []
    detail = f"{model.handle} has no known price, so no cap on money binds it"
    return [Finding("price", "warning", detail, "Name its price in its provider's `prices`.")]


def _check_window(model: Model) -> Finding:
    tokens = model.context_window
    if model.window_assumed:
        remedy = "Set the provider's `context_window` to the true one."
        return Finding("window", "warning", f"{tokens:,} tokens are assumed, since nothing says", remedy)
    if tokens < _MIN_WINDOW_TOKENS:
        remedy = (
            f"Raise it to {_MIN_WINDOW_TOKENS} on the model's server, for Ollama with OLLAMA_CONTEXT_LENGTH."
        )
        return Finding("window", "warning", f"{tokens:,} tokens leave little room for memory", remedy)
    return Finding("window", "ok", f"{tokens:,} tokens")

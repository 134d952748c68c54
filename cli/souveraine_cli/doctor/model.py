"""The models: whether the default one and the tiers' work, and whether each agent's is still there."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from souveraine.errors import SouveraineError
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine.store import open_store
from souveraine.store.agent.model_choices import agents_by_model
from souveraine.store.db.engine import sqlite_file
from souveraine.v1.bifrost_pb2 import (
    TIER_FAST,
    TIER_REASONING,
    TIER_STRUCTURED,
    Model,
    ModelChoice,
    Proof,
    ProveRequest,
)
from souveraine_bifrost.routing.models import open_models
from souveraine_bifrost.routing.proof import prove
from souveraine_cli.doctor.finding import Finding

Describe = Callable[[ModelChoice], Awaitable[Model]]
Prove = Callable[[ModelChoice], Awaitable[Proof]]

_PROOF_SECONDS = 600
_ROOMY_TOKENS = 8192
_AGENTS_NAMED = 10
_CONNECT = "Start the model's server, or connect another with `souveraine init`."
_TIERS = {"fast": TIER_FAST, "structured": TIER_STRUCTURED, "reasoning": TIER_REASONING}


async def check_model(settings: Settings, peers: Peers | None) -> list[Finding]:
    """Through bifrost where that runs, since only it is sure to have the providers' keys."""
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
    detail = "no provider is set, so the small starter model is used"
    return [Finding("model", "warning", detail, "Connect a better one with `souveraine init`.")]


async def check_agents_models(settings: Settings, describe: Describe) -> list[Finding]:
    """Nothing where there is no store to ask: that has a finding of its own."""
    if (file := sqlite_file(settings)) and not file.exists():
        return []
    try:
        with open_store(settings) as store:
            users, stored_providers = await store.read(agents_by_model)
    except SouveraineError:
        return []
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
            found += _price(settings, model)
    return found


async def _check(settings: Settings, describe: Describe, prove_one: Prove) -> list[Finding]:
    found, proven = [], set()
    for name, choice in {
        "model": ModelChoice(),
        **{n: ModelChoice(tier=t) for n, t in _TIERS.items()},
    }.items():
        if (revision := (await describe(choice)).revision) not in proven:
            proven.add(revision)
            found += await _judge(settings, name, prove_one(choice))
    return found + await check_agents_models(settings, describe)


async def _judge(settings: Settings, role: str, proving: Awaitable[Proof]) -> list[Finding]:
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
    found += _price(settings, model)
    return found if tier else [*found, _window(model)]


def _price(settings: Settings, model: Model) -> list[Finding]:
    if model.priced or not settings.soul.has_money_caps:
        return []
    detail = f"{model.handle} has no known price, so no cap on money binds it"
    return [Finding("price", "warning", detail, "Name its price in its provider's `prices`.")]


def _window(model: Model) -> Finding:
    tokens = model.context_window
    if model.window_assumed:
        remedy = "Set the provider's `context_window` to the true one."
        return Finding("window", "warning", f"{tokens:,} tokens are assumed, since nothing says", remedy)
    if tokens < _ROOMY_TOKENS:
        remedy = f"Raise it to {_ROOMY_TOKENS} on the model's server, for Ollama with OLLAMA_CONTEXT_LENGTH."
        return Finding("window", "warning", f"{tokens:,} tokens leave little room for memory", remedy)
    return Finding("window", "ok", f"{tokens:,} tokens")

"""Model providers, for operators. Bifrost keeps them, and no route gives a key back."""

import json
from typing import Annotated

from fastapi import Depends, Query
from pydantic import ConfigDict

from souveraine.errors import NotFound
from souveraine.v1 import bifrost_pb2 as pb
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.operators import operators_only
from souveraine_gateway.wire.common import Body, Json, Name, OrderedPaging

PROOF_SECONDS = 900


router = new_router("providers")
router.dependencies.append(Depends(operators_only))


class NewProvider(Body):
    """With the settings of `[bifrost.providers.NAME]`, which bifrost checks."""

    model_config = ConfigDict(extra="allow")
    name: Name


class Check(Body):
    model: Name
    relearn: bool = False


@router.get("/providers")
async def list_providers(visit: Visiting, paging: Annotated[OrderedPaging, Query()]) -> list[Json]:
    listed = await visit.gateway.peers.bifrost.ListProviders(pb.ListProvidersRequest())
    return paging.of([_provider_json(provider) for provider in listed.providers])


@router.post("/providers")
async def create_provider(visit: Visiting, body: NewProvider) -> Json:
    change = pb.ProviderChange(name=body.name, changes=json.dumps(body.model_extra), create=True)
    return _provider_json(await visit.gateway.peers.bifrost.SaveProvider(change))


@router.get("/providers/{provider_name}")
async def retrieve_provider(visit: Visiting, provider_name: str) -> Json:
    listed = await visit.gateway.peers.bifrost.ListProviders(pb.ListProvidersRequest())
    if provider := next((provider for provider in listed.providers if provider.name == provider_name), None):
        return _provider_json(provider)
    raise NotFound(f"Provider {provider_name} not found")


@router.patch("/providers/{provider_name}")
async def update_provider(visit: Visiting, provider_name: str, body: Json) -> Json:
    change = pb.ProviderChange(name=provider_name, changes=json.dumps(body))
    return _provider_json(await visit.gateway.peers.bifrost.SaveProvider(change))


@router.delete("/providers/{provider_name}")
async def delete_provider(visit: Visiting, provider_name: str) -> Json:
    """One that the settings name too goes back to those."""
    await visit.gateway.peers.bifrost.DeleteProvider(pb.ProviderName(name=provider_name))
    return {"id": provider_name, "deleted": True}


@router.post("/providers/{provider_name}/check")
async def check_provider(visit: Visiting, provider_name: str, body: Check) -> Json:
    """Proves one of its models, as `souveraine doctor` does."""
    await retrieve_provider(visit, provider_name)
    request = pb.ProveRequest(
        model=pb.ModelChoice(handle=f"{provider_name}/{body.model.removeprefix(f'{provider_name}/')}"),
        relearn=body.relearn,
    )
    proof = await visit.gateway.peers.bifrost.Prove(request, timeout=PROOF_SECONDS)
    return {
        "ok": all(step.status == "ok" for step in proof.steps),
        "handle": proof.model.handle,
        "context_window": proof.model.context_window,
        "steps": [{"name": step.name, "status": step.status, "detail": step.detail} for step in proof.steps],
    }


def _provider_json(provider: pb.Provider) -> Json:
    return {
        "id": provider.name,
        "name": provider.name,
        **json.loads(provider.settings),
        "has_api_key": provider.has_key,
        "source": "api" if provider.stored else "settings",
        "problem": provider.problem or None,
    }

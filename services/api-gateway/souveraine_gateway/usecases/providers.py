"""Models and their providers, which bifrost keeps. Only an operator may see or change a provider."""

import json
from collections.abc import Mapping, Sequence

from souveraine.errors import NotFound
from souveraine.v1 import bifrost_pb2 as pb
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext

PROOF_SECONDS = 900


async def list_models(context: RequestContext) -> Sequence[pb.Model]:
    return (await context.gateway.peers.bifrost.ListModels(pb.ListModelsRequest())).models


async def describe_model(context: RequestContext, handle: str | None) -> pb.Model:
    """Without a handle, the server's default model."""
    return await context.gateway.peers.bifrost.Describe(pb.ModelChoice(handle=handle or ""))


async def require_model(context: RequestContext, handle: str) -> None:
    if gone := (await describe_model(context, handle)).gone:
        raise NotFound(f"The model {handle} cannot be used: {gone}")


async def list_providers(context: RequestContext) -> Sequence[pb.Provider]:
    context.require_operator()
    return (await context.gateway.peers.bifrost.ListProviders(pb.ListProvidersRequest())).providers


async def get_provider(context: RequestContext, name: str) -> pb.Provider:
    for provider in await list_providers(context):
        if provider.name == name:
            return provider
    raise NotFound(f"Provider {name} not found")


async def save_provider(
    context: RequestContext, name: str, changes: Json, *, create: bool = False
) -> pb.Provider:
    context.require_operator()
    change = pb.ProviderChange(name=name, changes=json.dumps(changes), create=create)
    return await context.gateway.peers.bifrost.SaveProvider(change)


async def delete_provider(context: RequestContext, name: str) -> None:
    context.require_operator()
    await context.gateway.peers.bifrost.DeleteProvider(pb.ProviderName(name=name))


async def check_provider(context: RequestContext, name: str, model: str, *, relearn: bool) -> pb.Proof:
    """Proves one of the provider's models."""
    await get_provider(context, name)
    request = pb.ProveRequest(
        model=pb.ModelChoice(handle=f"{name}/{model.removeprefix(f'{name}/')}"),
        relearn=relearn,
    )
    return await context.gateway.peers.bifrost.Prove(request, timeout=PROOF_SECONDS)


async def list_known_providers(context: RequestContext) -> Sequence[pb.KnownProvider]:
    context.require_operator()
    return (await context.gateway.peers.bifrost.ListKnownProviders(pb.ListProvidersRequest())).providers


async def try_provider(context: RequestContext, name: str, changes: Json, model: str) -> pb.Trial:
    context.require_operator()
    request = pb.TrialRequest(change=pb.ProviderChange(name=name, changes=json.dumps(changes)), model=model)
    return await context.gateway.peers.bifrost.TryProvider(request, timeout=PROOF_SECONDS)


async def get_model_roles(context: RequestContext) -> pb.ModelRoles:
    return await save_model_roles(context, {})


async def save_model_roles(context: RequestContext, handles: Mapping[str, str | None]) -> pb.ModelRoles:
    context.require_operator()
    changes = pb.RoleChanges(handles={role: handle or "" for role, handle in handles.items()})
    return await context.gateway.peers.bifrost.ChooseModels(changes)

"""Routes with which an operator tries a provider, and chooses the default model and the tiers."""

from fastapi import Depends

from souveraine_gateway.http.dependencies import Context, operators_only
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.providers import ModelRoles, ProviderTrial, proof_json, roles_json
from souveraine_gateway.usecases import providers

router = new_router("providers", "/v1/server")
router.dependencies.append(Depends(operators_only))


@router.get("/known-providers")
async def list_known_providers(context: Context) -> list[Json]:
    """The providers that `souveraine init` offers by name. None is contacted."""
    return [
        {"name": one.name, "base_url": one.base_url, "format": one.format or "auto", "hosted": one.hosted}
        for one in await providers.list_known_providers(context)
    ]


@router.post("/provider-trials")
async def try_provider(context: Context, body: ProviderTrial) -> Json:
    """Proves a new provider, or a change to one, as `souveraine init` does. Nothing is saved."""
    trial = await providers.try_provider(context, body.name, body.model_extra or {}, body.model or "")
    return proof_json(trial.proof) | {"models": list(trial.models)}


@router.get("/models")
async def retrieve_model_roles(context: Context) -> Json:
    """The default model, the tiers' models and how far the starter is."""
    return roles_json(await providers.get_model_roles(context))


@router.patch("/models")
async def update_model_roles(context: Context, body: ModelRoles) -> Json:
    """A saved model wins over the settings, and null goes back to them."""
    return roles_json(await providers.save_model_roles(context, body.model_dump(exclude_unset=True)))

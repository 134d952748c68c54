"""Routes for model providers. Only operators may call them, and none gives a key back."""

from fastapi import Depends

from souveraine_gateway.http.dependencies import Context, ListPaging, operators_only
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.providers import Check, NewProvider, proof_json, provider_json
from souveraine_gateway.usecases import providers

router = new_router("providers")
router.dependencies.append(Depends(operators_only))


@router.get("/providers")
async def list_providers(context: Context, paging: ListPaging) -> list[Json]:
    return paging.of([provider_json(provider) for provider in await providers.list_providers(context)])


@router.post("/providers")
async def create_provider(context: Context, body: NewProvider) -> Json:
    return provider_json(
        await providers.save_provider(context, body.name, body.model_extra or {}, create=True)
    )


@router.get("/providers/{provider_name}")
async def retrieve_provider(context: Context, provider_name: str) -> Json:
    return provider_json(await providers.get_provider(context, provider_name))


@router.patch("/providers/{provider_name}")
async def update_provider(context: Context, provider_name: str, body: Json) -> Json:
    return provider_json(await providers.save_provider(context, provider_name, body))


@router.delete("/providers/{provider_name}")
async def delete_provider(context: Context, provider_name: str) -> Json:
    """One that the settings name too goes back to those."""
    await providers.delete_provider(context, provider_name)
    return {"id": provider_name, "deleted": True}


@router.post("/providers/{provider_name}/check")
async def check_provider(context: Context, provider_name: str, body: Check) -> Json:
    """Proves one of its models, as `souveraine doctor` does."""
    return proof_json(
        await providers.check_provider(context, provider_name, body.model, relearn=body.relearn)
    )

"""Routes for API keys. Only operators may call them."""

from fastapi import Depends

from souveraine_gateway.http.dependencies import Context, ListPaging, operators_only
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.keys import NewKey, key_json
from souveraine_gateway.usecases import keys

router = new_router("keys")
router.dependencies.append(Depends(operators_only))


@router.post("/keys")
async def create_key(context: Context, body: NewKey) -> Json:
    """The only answer that holds `key`. A new name makes a new user."""
    key, secret = await keys.create_key(context, body)
    return key_json(key) | {"key": secret}


@router.get("/keys")
async def list_keys(context: Context, paging: ListPaging) -> list[Json]:
    return paging.of([key_json(key) for key in await keys.list_keys(context)])


@router.delete("/keys/{key_id}")
async def revoke_key(context: Context, key_id: str) -> Json:
    return key_json(await keys.revoke_key(context, key_id))

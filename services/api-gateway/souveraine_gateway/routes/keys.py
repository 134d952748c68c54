"""API keys, for operators."""

from typing import Annotated

from fastapi import Depends, Query

from souveraine.store.account import users
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.operators import operators_only
from souveraine_gateway.wire.common import Body, Json, OrderedPaging, date

router = new_router("keys")
router.dependencies.append(Depends(operators_only))


class NewKey(Body):
    user: str
    operator: bool = False


@router.post("/keys")
async def create_key(visit: Visiting, body: NewKey) -> Json:
    """The only answer that holds `key`. A new name makes a new user."""
    store = visit.gateway.store
    key = await store.write(users.create_key, body.user, operator=body.operator)
    return _key_json(await store.read(users.find_key, key)) | {"key": key}


@router.get("/keys")
async def list_keys(visit: Visiting, paging: Annotated[OrderedPaging, Query()]) -> list[Json]:
    return paging.of([_key_json(key) for key in await visit.gateway.store.read(users.list_keys)])


@router.delete("/keys/{key_id}")
async def revoke_key(visit: Visiting, key_id: str) -> Json:
    return _key_json(await visit.gateway.store.write(users.revoke_key, key_id))


def _key_json(key: users.Key) -> Json:
    return vars(key) | {"created_at": date(key.created_at), "revoked_at": date(key.revoked_at)}

"""The route that tells a client whose key it holds."""

from souveraine_gateway.http.dependencies import Context, ListPaging
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.keys import key_json
from souveraine_gateway.usecases import keys

router = new_router("keys")


@router.get("/caller")
async def retrieve_caller(context: Context) -> Json:
    """Whose key this is, and whether it is an operator's. A limited key also gets its limits."""
    name, caller = await keys.caller_name(context), context.caller
    limits = {"agent_id": caller.agent_id, "read_only": caller.read_only} if caller.limited else {}
    return {"user": name, "operator": caller.operator} | limits


@router.get("/caller/keys")
async def list_own_keys(context: Context, paging: ListPaging) -> list[Json]:
    """The keys of the caller's user, without their secrets. `current` marks the one in use."""
    own = await keys.list_own_keys(context)
    return paging.of([key_json(key) | {"current": key.id == context.caller.key_id} for key in own])

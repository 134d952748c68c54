from souveraine.store.account import users
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.wire.common import Json

router = new_router("keys")


@router.get("/caller")
async def retrieve_caller(visit: Visiting) -> Json:
    """Whose key this is, and whether it is an operator's."""
    name = await visit.gateway.store.read(users.name_of, visit.caller.user_id)
    return {"user": name, "operator": visit.caller.operator}

"""The public route at which a browser exchanges a one-time link for a key."""

from fastapi import Request

from souveraine_gateway.http.auth import offered_key
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import keys

router = new_router("keys")


@router.post("/sign-in")
async def sign_in(request: Request) -> Json:
    """Takes the token of a link from `souveraine link` as the bearer, once, and gives an operator's key."""
    user, key = await keys.redeem_link(request.app.state.gateway, offered_key(request.headers))
    return {"user": user, "key": key}

"""Routes that show an agent's key, sign with it and check a signature."""

from souveraine.domain.identity import glyph, parse_public_key, signature_is_valid
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.signing import Signed, ToSign
from souveraine_gateway.usecases import signing

router = new_router("identity")


@router.get("/identity/{public_key}")
async def show_key(public_key: str) -> Json:
    key = parse_public_key(public_key).hex()
    return {"public_key": key, "glyph": glyph(key)}


@router.post("/identity/{public_key}/verify")
async def verify_with_key(public_key: str, body: Signed) -> Json:
    valid = signature_is_valid(parse_public_key(public_key), body.message, body.signature)
    return {"valid": valid, **await show_key(public_key)}


@router.get("/agents/{agent_id}/identity")
async def show_identity(agent: OwnedAgent) -> Json:
    return await show_key(agent.public_key)


@router.post("/agents/{agent_id}/identity/sign")
async def sign(context: Context, agent: OwnedAgent, body: ToSign) -> Json:
    signature = await signing.sign(context, agent, body.message)
    return {"signature": signature.hex(), **await show_key(agent.public_key)}


@router.post("/agents/{agent_id}/identity/verify")
async def verify(agent: OwnedAgent, body: Signed) -> Json:
    return await verify_with_key(agent.public_key, body)

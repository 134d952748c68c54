"""An agent's key: showing it, signing with it, and checking a signature."""

from typing import Annotated

from pydantic import Field

from souveraine.domain.identity import glyph, parse_public_key, verifies
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Body, Json

router = new_router("identity")


class ToSign(Body):
    message: Annotated[str, Field(max_length=1_000_000)]


class Signed(ToSign):
    signature: str


@router.get("/identity/{public_key}")
async def show_key(public_key: str) -> Json:
    key = parse_public_key(public_key).hex()
    return {"public_key": key, "glyph": glyph(key)}


@router.post("/identity/{public_key}/verify")
async def verify_with_key(public_key: str, body: Signed) -> Json:
    valid = verifies(parse_public_key(public_key), body.message, body.signature)
    return {"valid": valid, **await show_key(public_key)}


@router.get("/agents/{agent_id}/identity")
async def show_identity(agent: OwnedAgent) -> Json:
    return await show_key(agent.public_key)


@router.post("/agents/{agent_id}/identity/sign")
async def sign(visit: Visiting, agent: OwnedAgent, body: ToSign) -> Json:
    signature = await visit.gateway.memory(agent).sign(body.message)
    return {"signature": signature.hex(), **await show_key(agent.public_key)}


@router.post("/agents/{agent_id}/identity/verify")
async def verify(agent: OwnedAgent, body: Signed) -> Json:
    return await verify_with_key(agent.public_key, body)

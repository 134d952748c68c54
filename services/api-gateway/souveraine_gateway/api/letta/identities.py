"""Routes for identities, by which a program finds the agents and blocks of each of its own users."""

from typing import Annotated

from fastapi import Depends, Query

from souveraine.store.agent.agents import AgentFilter
from souveraine.store.agent.identities import Identity, IdentityFilter
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.blocks import BlockQuery
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.identities import IdentityProperty, IdentityQuery, IdentityUpdate, NewIdentity
from souveraine_gateway.usecases import agents, block_lookup, identities
from souveraine_gateway.usecases.agent_state import agent_state

router = new_router("identities")


async def _owned_identity(context: Context, identity_id: str) -> Identity:
    return await identities.get_identity(context, identity_id)


OwnedIdentity = Annotated[Identity, Depends(_owned_identity)]


@router.get("/identities")
async def list_identities(context: Context, query: Annotated[IdentityQuery, Query()]) -> list[Json]:
    return await identities.list_identities(context, context.in_project(query))


@router.get("/identities/count")
async def count_identities(context: Context, query: Annotated[IdentityQuery, Query()]) -> int:
    return await identities.count_identities(context, context.in_project(query))


@router.post("/identities")
async def create_identity(context: Context, body: NewIdentity) -> Json:
    return await identities.create_identity(context, context.in_project(body), replacing=False)


@router.put("/identities")
async def upsert_identity(context: Context, body: NewIdentity) -> Json:
    """By `identifier_key` and `project_id`. The lists that it gives replace the old ones."""
    return await identities.create_identity(context, context.in_project(body), replacing=True)


@router.get("/identities/{identity_id}")
async def retrieve_identity(context: Context, identity: OwnedIdentity) -> Json:
    return await identities.show_identity(context, identity)


@router.patch("/identities/{identity_id}")
async def update_identity(context: Context, identity: OwnedIdentity, body: IdentityUpdate) -> Json:
    """The lists that it gives join the old ones."""
    return await identities.update_identity(context, identity, body)


@router.put("/identities/{identity_id}/properties")
async def replace_identity_properties(
    context: Context, identity: OwnedIdentity, properties: list[IdentityProperty]
) -> Json:
    body = IdentityUpdate(properties=properties)
    return await identities.update_identity(context, identity, body, replacing=True)


@router.delete("/identities/{identity_id}")
async def delete_identity(context: Context, identity: OwnedIdentity) -> Json:
    """Its agents and blocks stay."""
    await identities.delete_identity(context, identity)
    return {"id": identity.id, "deleted": True}


@router.get("/identities/{identity_id}/agents")
async def list_identity_agents(
    context: Context, identity: OwnedIdentity, paging: Annotated[Paging, Query()]
) -> list[Json]:
    wanted = AgentFilter(identities=IdentityFilter(identity.id))
    return await agents.list_agents(context, wanted, "created_at", paging.page(), with_blocks=True)


@router.get("/identities/{identity_id}/blocks")
async def list_identity_blocks(
    context: Context, identity: OwnedIdentity, paging: Annotated[Paging, Query()]
) -> list[Json]:
    query = BlockQuery(identity_id=identity.id, show_hidden_blocks=True, **paging.model_dump())
    return [block.json() for block in await block_lookup.list_blocks(context, query)]


@router.patch("/agents/{agent_id}/identities/attach/{identity_id}")
async def attach_identity(context: Context, agent: OwnedAgent, identity: OwnedIdentity) -> Json:
    await identities.set_attached(context, agent, identity, attached=True)
    return await agent_state(context, agent)


@router.patch("/agents/{agent_id}/identities/detach/{identity_id}")
async def detach_identity(context: Context, agent: OwnedAgent, identity: OwnedIdentity) -> Json:
    await identities.set_attached(context, agent, identity, attached=False)
    return await agent_state(context, agent)

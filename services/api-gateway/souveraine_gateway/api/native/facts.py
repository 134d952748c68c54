"""Routes that list an agent's facts, and let a person add, correct, pin and undo them."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.facts import FactQuery, FactUpdate, ForgottenFacts, NewFact
from souveraine_gateway.usecases import fact_listing, facts

router = new_router("memory")


@router.get("/agents/{agent_id}/facts")
async def list_facts(context: Context, agent: OwnedAgent, query: Annotated[FactQuery, Query()]) -> list[Json]:
    return await fact_listing.list_facts(context, agent, query)


@router.get("/agents/{agent_id}/facts/count")
async def count_facts(context: Context, agent: OwnedAgent) -> Json:
    """How many facts have each status, and how many are pinned."""
    return await fact_listing.count_facts(context, agent)


@router.post("/agents/{agent_id}/facts")
async def add_fact(context: Context, agent: OwnedAgent, body: NewFact) -> Json:
    return await facts.add(context, agent, body)


@router.post("/agents/{agent_id}/facts/restore")
async def restore_facts(context: Context, agent: OwnedAgent, body: ForgottenFacts) -> list[Json]:
    """Brings back the facts that a forgetting took."""
    return await facts.restore(context, agent, body)


@router.patch("/agents/{agent_id}/facts/{fact_id}")
async def update_fact(context: Context, agent: OwnedAgent, fact_id: str, body: FactUpdate) -> Json:
    """Corrects a fact, which keeps the old one as outdated, or pins it."""
    return await facts.update(context, agent, fact_id, body)


@router.post("/agents/{agent_id}/facts/{fact_id}/undo")
async def undo_fact(context: Context, agent: OwnedAgent, fact_id: str) -> list[Json]:
    """Removes a fact and brings back what it replaced, or makes a retired fact true again."""
    return await facts.undo(context, agent, fact_id)


@router.post("/agents/{agent_id}/facts/{fact_id}/accept")
async def accept_fact(context: Context, agent: OwnedAgent, fact_id: str) -> Json:
    """Makes a suggestion a fact."""
    return await facts.accept(context, agent, fact_id)


@router.post("/agents/{agent_id}/facts/{fact_id}/reject")
async def reject_fact(context: Context, agent: OwnedAgent, fact_id: str) -> Json:
    """Removes a suggestion."""
    await facts.reject(context, agent, fact_id)
    return {}

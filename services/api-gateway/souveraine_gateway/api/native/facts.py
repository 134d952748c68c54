"""Routes that list an agent's facts, and settle the suggested ones."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent, new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.facts import FactQuery, fact_json
from souveraine_gateway.usecases import facts

router = new_router("memory")


@router.get("/agents/{agent_id}/facts")
async def list_facts(context: Context, agent: OwnedAgent, query: Annotated[FactQuery, Query()]) -> list[Json]:
    return query.of([fact_json(fact) for fact in await facts.list_facts(context, agent, query.status)])


@router.post("/agents/{agent_id}/facts/{fact_id}/accept")
async def accept_fact(context: Context, agent: OwnedAgent, fact_id: str) -> Json:
    """Makes a suggestion a fact."""
    return fact_json(await facts.accept(context, agent, fact_id))


@router.post("/agents/{agent_id}/facts/{fact_id}/reject")
async def reject_fact(context: Context, agent: OwnedAgent, fact_id: str) -> Json:
    """Removes a suggestion."""
    await facts.reject(context, agent, fact_id)
    return {}

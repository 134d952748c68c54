"""Routes for an agent's archival memory, which is made of passages."""

from typing import Annotated

from fastapi import Query

from souveraine.core.letta_shapes import passage_json
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.passages import NewPassage, PassageQuery
from souveraine_gateway.usecases import passages

router = new_router("passages")


@router.get("/agents/{agent_id}/archival-memory")
async def list_passages(
    context: Context, agent: OwnedAgent, query: Annotated[PassageQuery, Query()]
) -> list[Json]:
    found = await passages.list_passages(context, agent, query.page(100), query.search or "")
    return [passage_json(passage) for passage in found]


@router.post("/agents/{agent_id}/archival-memory")
async def create_passage(context: Context, agent: OwnedAgent, body: NewPassage) -> list[Json]:
    return [passage_json(p) for p in await passages.add_passages(context, agent, [body.passage()])]


@router.delete("/agents/{agent_id}/archival-memory/{passage_id}")
async def delete_passage(context: Context, agent: OwnedAgent, passage_id: str) -> Json:
    await passages.delete_passage(context, agent, passage_id)
    return {"id": passage_id, "deleted": True}

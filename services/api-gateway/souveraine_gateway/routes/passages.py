import time
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from souveraine.ids import new_id
from souveraine.v1.memfs_pb2 import AddPassagesRequest, DeletePassageRequest, ListPassagesRequest, Passage
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Body, Json, Moment, Paging, Tags, date

router = new_router("passages")


class NewPassage(Body):
    text: Annotated[str, Field(min_length=1)]
    tags: Tags | None = None
    created_at: Moment | None = None

    def passage(self) -> Passage:
        created_at = self.created_at.timestamp() if self.created_at else time.time()
        return Passage(id=new_id("passage"), text=self.text, tags=self.tags or (), created_at=created_at)


class PassageQuery(Paging):
    order: Literal["asc", "desc"] = "asc"
    ascending: bool = True
    search: str | None = None


def passage_json(passage: Passage) -> Json:
    return {
        "id": passage.id,
        "text": passage.text,
        "tags": list(passage.tags),
        "created_at": date(passage.created_at),
    }


@router.get("/agents/{agent_id}/archival-memory")
async def list_passages(
    visit: Visiting, agent: OwnedAgent, query: Annotated[PassageQuery, Query()]
) -> list[Json]:
    page = query.page(100)
    request = ListPassagesRequest(
        repository=agent.memory,
        descending=page.descending or not query.ascending,
        after=page.after or "",
        before=page.before or "",
        limit=page.limit,
        containing=query.search or "",
    )
    return [passage_json(p) for p in (await visit.gateway.memfs(agent).ListPassages(request)).passages]


@router.post("/agents/{agent_id}/archival-memory")
async def create_passage(visit: Visiting, agent: OwnedAgent, body: NewPassage) -> list[Json]:
    passage = body.passage()
    request = AddPassagesRequest(
        repository=agent.memory, operation_id=passage.id, actor=visit.actor, passages=[passage]
    )
    return [passage_json(p) for p in (await visit.gateway.memfs(agent).AddPassages(request)).passages]


@router.delete("/agents/{agent_id}/archival-memory/{passage_id}")
async def delete_passage(visit: Visiting, agent: OwnedAgent, passage_id: str) -> Json:
    request = DeletePassageRequest(
        repository=agent.memory, operation_id=new_id("edit"), actor=visit.actor, passage_id=passage_id
    )
    await visit.gateway.memfs(agent).DeletePassage(request)
    return {"id": passage_id, "deleted": True}

import json
import time
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from souveraine.domain.ids import new_id
from souveraine.errors import NotFound
from souveraine.v1.memfs_pb2 import Passage
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.shelves import merged_page, shelves_of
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
        "archive_id": passage.archive_id or None,
        "metadata": json.loads(passage.metadata or "{}"),
    }


@router.get("/agents/{agent_id}/archival-memory")
async def list_passages(
    visit: Visiting, agent: OwnedAgent, query: Annotated[PassageQuery, Query()]
) -> list[Json]:
    page = replace(query.page(100), descending=query.order == "desc" or not query.ascending)
    return [passage_json(p) for p in await merged_page(shelves_of(visit, agent), page, query.search or "")]


@router.post("/agents/{agent_id}/archival-memory")
async def create_passage(visit: Visiting, agent: OwnedAgent, body: NewPassage) -> list[Json]:
    return [passage_json(p) for p in await shelves_of(visit, agent)[0].add([body.passage()])]


@router.delete("/agents/{agent_id}/archival-memory/{passage_id}")
async def delete_passage(visit: Visiting, agent: OwnedAgent, passage_id: str) -> Json:
    for shelf in shelves_of(visit, agent):
        with suppress(NotFound):
            await shelf.delete(passage_id)
            return {"id": passage_id, "deleted": True}
    raise NotFound(f"there is no passage {passage_id}")

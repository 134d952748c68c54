"""Archives: passages that several of a user's agents hold."""

import json
import time
from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field

from souveraine.domain.ids import new_id
from souveraine.store.agent import archives
from souveraine.store.agent.archives import Archive
from souveraine.v1.memfs_pb2 import Passage
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.routes.passages import NewPassage, passage_json
from souveraine_gateway.shelves import archive_shelf, empty_archive
from souveraine_gateway.wire.common import MAX_PAGE, Body, Json, Name, Paging, date

router = new_router("archives")


class NewArchive(Body):
    name: Name
    description: str | None = None


class ArchiveUpdate(Body):
    name: Name | None = None
    description: str | None = None


class ArchiveQuery(Paging):
    name: str | None = None
    agent_id: str | None = None


class ArchivedPassage(NewPassage):
    metadata: Json | None = None

    def passage(self) -> Passage:
        passage = super().passage()
        passage.metadata = json.dumps(self.metadata) if self.metadata else ""
        return passage


class Batch(Body):
    passages: Annotated[list[ArchivedPassage], Field(min_length=1, max_length=MAX_PAGE)]


async def _owned_archive(visit: Visiting, archive_id: str) -> Archive:
    return await visit.gateway.store.peek(archives.get, visit.caller.user_id, archive_id)


OwnedArchive = Annotated[Archive, Depends(_owned_archive)]


def archive_json(archive: Archive) -> Json:
    return {
        "id": archive.id,
        "name": archive.name,
        "description": archive.description,
        "created_at": date(archive.created_at),
        "updated_at": date(archive.updated_at),
    }


@router.get("/archives")
async def list_archives(visit: Visiting, query: Annotated[ArchiveQuery, Query()]) -> list[Json]:
    held = (await visit.agent(query.agent_id)).config.archives if query.agent_id else None
    found = await visit.gateway.store.read(
        archives.of_user, visit.caller.user_id, query.page(), query.name, held
    )
    return [archive_json(archive) for archive in found]


@router.post("/archives")
async def create_archive(visit: Visiting, body: NewArchive) -> Json:
    archive = Archive(new_id("archive"), visit.caller.user_id, body.name, body.description)
    await visit.gateway.store.write(archives.add, archive)
    return archive_json(archive)


@router.get("/archives/{archive_id}")
async def retrieve_archive(archive: OwnedArchive) -> Json:
    return archive_json(archive)


@router.patch("/archives/{archive_id}")
async def update_archive(visit: Visiting, archive: OwnedArchive, body: ArchiveUpdate) -> Json:
    values = body.model_dump(exclude_unset=True) | {"name": body.name or archive.name}
    return archive_json(await visit.gateway.store.write(archives.change, archive, values))


@router.delete("/archives/{archive_id}")
async def delete_archive(visit: Visiting, archive: OwnedArchive) -> Json:
    """The passages go first, so that a request that failed halfway can be repeated."""
    await empty_archive(visit, archive.id)
    await visit.gateway.store.write(archives.remove, archive)
    return {"id": archive.id, "deleted": True}


@router.post("/archives/{archive_id}/passages")
async def create_archived_passage(visit: Visiting, archive: OwnedArchive, body: ArchivedPassage) -> Json:
    return (await create_archived_passages(visit, archive, Batch(passages=[body])))[0]


@router.post("/archives/{archive_id}/passages/batch")
async def create_archived_passages(visit: Visiting, archive: OwnedArchive, body: Batch) -> list[Json]:
    passages, now = [item.passage() for item in body.passages], time.time()
    for position, (item, passage) in enumerate(zip(body.passages, passages, strict=True)):
        # Times are kept to the microsecond, and lists go by them.
        passage.created_at = passage.created_at if item.created_at else now + position * 2e-6
    return [passage_json(passage) for passage in await archive_shelf(visit, archive.id).add(passages)]


@router.delete("/archives/{archive_id}/passages/{passage_id}")
async def delete_archived_passage(visit: Visiting, archive: OwnedArchive, passage_id: str) -> Json:
    await archive_shelf(visit, archive.id).delete(passage_id)
    return {"id": passage_id, "deleted": True}


@router.patch("/agents/{agent_id}/archives/attach/{archive_id}")
async def attach_archive(visit: Visiting, agent: OwnedAgent, archive: OwnedArchive) -> Json:
    await visit.gateway.store.write(archives.set_attached, agent.id, archive.id, attached=True)
    return archive_json(archive)


@router.patch("/agents/{agent_id}/archives/detach/{archive_id}")
async def detach_archive(visit: Visiting, agent: OwnedAgent, archive: OwnedArchive) -> Json:
    await visit.gateway.store.write(archives.set_attached, agent.id, archive.id, attached=False)
    return archive_json(archive)

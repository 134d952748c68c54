"""Routes for archives, which hold passages that several of a user's agents share."""

from typing import Annotated

from fastapi import Depends, Query

from souveraine.core.letta_shapes import passage_json
from souveraine.store.agent.archives import Archive
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.passages import (
    ArchivedPassage,
    ArchiveQuery,
    ArchiveUpdate,
    Batch,
    NewArchive,
    archive_json,
)
from souveraine_gateway.usecases import archives

router = new_router("archives")


async def _owned_archive(context: Context, archive_id: str) -> Archive:
    return await archives.get_archive(context, archive_id)


OwnedArchive = Annotated[Archive, Depends(_owned_archive)]


@router.get("/archives")
async def list_archives(context: Context, query: Annotated[ArchiveQuery, Query()]) -> list[Json]:
    found = await archives.list_archives(context, query.page(), query.name, query.agent_id)
    return [archive_json(archive) for archive in found]


@router.post("/archives")
async def create_archive(context: Context, body: NewArchive) -> Json:
    return archive_json(await archives.create_archive(context, body.name, body.description))


@router.get("/archives/{archive_id}")
async def retrieve_archive(archive: OwnedArchive) -> Json:
    return archive_json(archive)


@router.patch("/archives/{archive_id}")
async def update_archive(context: Context, archive: OwnedArchive, body: ArchiveUpdate) -> Json:
    return archive_json(await archives.update_archive(context, archive, body))


@router.delete("/archives/{archive_id}")
async def delete_archive(context: Context, archive: OwnedArchive) -> Json:
    """The passages go first, so that a request that failed halfway can be repeated."""
    await archives.delete_archive(context, archive)
    return {"id": archive.id, "deleted": True}


@router.post("/archives/{archive_id}/passages")
async def create_archived_passage(context: Context, archive: OwnedArchive, body: ArchivedPassage) -> Json:
    return (await create_archived_passages(context, archive, Batch(passages=[body])))[0]


@router.post("/archives/{archive_id}/passages/batch")
async def create_archived_passages(context: Context, archive: OwnedArchive, body: Batch) -> list[Json]:
    return [passage_json(p) for p in await archives.add_passages(context, archive, body.passages)]


@router.delete("/archives/{archive_id}/passages/{passage_id}")
async def delete_archived_passage(context: Context, archive: OwnedArchive, passage_id: str) -> Json:
    await archives.delete_passage(context, archive, passage_id)
    return {"id": passage_id, "deleted": True}


@router.patch("/agents/{agent_id}/archives/attach/{archive_id}")
async def attach_archive(
    context: Context, agent: OwnedAgent, archive: OwnedArchive, save: bool | None = None
) -> Json:
    """With `save`, the agent's new passages go there instead of its own memory."""
    await archives.set_attached(context, agent, archive, attached=True, save=save)
    return archive_json(archive)


@router.patch("/agents/{agent_id}/archives/detach/{archive_id}")
async def detach_archive(context: Context, agent: OwnedAgent, archive: OwnedArchive) -> Json:
    await archives.set_attached(context, agent, archive, attached=False)
    return archive_json(archive)

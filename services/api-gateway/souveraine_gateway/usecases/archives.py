"""Archives: sets of passages that several of a user's agents hold."""

import time
from collections.abc import Sequence
from contextlib import suppress

from souveraine.domain.ids import new_id
from souveraine.domain.passages import folder_of
from souveraine.errors import NotFound
from souveraine.store.agent import archives
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.db.paging import Page
from souveraine.v1.memfs_pb2 import Change, Passage
from souveraine_gateway.schemas.passages import ArchivedPassage, ArchiveUpdate
from souveraine_gateway.usecases.blocks import write_shared
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.passages import archive_store


async def get_archive(context: RequestContext, archive_id: str) -> Archive:
    return await context.gateway.store.read_small(archives.get, context.caller.user_id, archive_id)


async def list_archives(
    context: RequestContext, page: Page, name: str | None, agent_id: str | None
) -> list[Archive]:
    held = (await context.agent(agent_id)).config.archives if agent_id is not None else None
    return await context.gateway.store.read(archives.of_user, context.caller.user_id, page, name, held)


async def create_archive(context: RequestContext, name: str, description: str | None) -> Archive:
    archive = Archive(new_id("archive"), context.caller.user_id, name, description)
    await context.gateway.store.write(archives.add, archive)
    return archive


async def update_archive(context: RequestContext, archive: Archive, body: ArchiveUpdate) -> Archive:
    values = body.model_dump(exclude_unset=True) | {"name": body.name or archive.name}
    return await context.gateway.store.write(archives.change, archive, values)


async def delete_archive(context: RequestContext, archive: Archive) -> None:
    """The passages go first, so that a call that failed halfway can be repeated."""
    await _empty_archive(context, archive.id)
    await context.gateway.store.write(archives.remove, archive)


async def add_passages(
    context: RequestContext, archive: Archive, new: Sequence[ArchivedPassage]
) -> Sequence[Passage]:
    """Those with no time get times that keep them in the order given."""
    passages, now = [item.passage() for item in new], time.time()
    for position, (item, passage) in enumerate(zip(new, passages, strict=True)):
        # Times are kept to the microsecond, and lists go by them.
        passage.created_at = passage.created_at if item.created_at else now + position * 2e-6
    return await archive_store(context, archive.id).add(passages)


async def delete_passage(context: RequestContext, archive: Archive, passage_id: str) -> None:
    await archive_store(context, archive.id).delete(passage_id)


async def set_attached(
    context: RequestContext, agent: Agent, archive: Archive, *, attached: bool, save: bool | None = None
) -> None:
    await context.gateway.store.write(
        archives.set_attached, agent.id, archive.id, attached=attached, save=save
    )


async def _empty_archive(context: RequestContext, archive_id: str) -> None:
    folder = folder_of(archive_id)
    # The folder goes with its last file, and one listing may not hold them all.
    with suppress(NotFound):
        while entries := (await context.shared_memory.list_folder(folder, recursive=True)).entries:
            removals = [Change(path=entry.path, delete=True) for entry in entries if not entry.is_folder]
            await write_shared(context, f"Delete {archive_id}", removals)

"""The places that hold passages: an agent's own memory, and its user's archives."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from souveraine.core.memory.repository import Repository
from souveraine.domain.passages import folder_of
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import memfs_pb2 as pb
from souveraine_gateway.block_changes import write_shared
from souveraine_gateway.context import Visit
from souveraine_gateway.wire.common import MAX_PAGE


@dataclass(frozen=True)
class Shelf:
    repository: Repository
    actor: pb.Actor.ValueType
    archive_id: str = ""

    async def add(self, passages: Sequence[pb.Passage], operation_id: str = "") -> Sequence[pb.Passage]:
        for passage in passages:
            passage.archive_id = self.archive_id
        return await self.repository.add_passages(passages, actor=self.actor, operation_id=operation_id)

    async def delete(self, passage_id: str) -> None:
        await self.repository.delete_passage(passage_id, actor=self.actor, archive_id=self.archive_id)

    async def page(
        self, page: Page, containing: str = "", cursor_times: dict[str, float] | None = None
    ) -> pb.PassageList:
        return await self.repository.list_passages(
            page, archive_id=self.archive_id, containing=containing, cursor_times=cursor_times
        )

    async def all(self) -> list[pb.Passage]:
        found: list[pb.Passage] = []
        while more := (await self.page(Page(MAX_PAGE, after=found[-1].id if found else None))).passages:
            found += more
        return found


def archive_shelf(visit: Visit, archive_id: str) -> Shelf:
    return Shelf(visit.shared_memory, visit.actor, archive_id)


def shelves_of(visit: Visit, agent: Agent) -> list[Shelf]:
    """The agent's own comes first."""
    own = Shelf(visit.gateway.memory(agent), visit.actor)
    return [own, *(archive_shelf(visit, archive_id) for archive_id in agent.config.archives)]


async def merged_page(shelves: Sequence[Shelf], page: Page, containing: str) -> list[pb.Passage]:
    cursors = filter(None, (page.after, page.before)) if len(shelves) > 1 else ()
    times = {cursor: await _time_of(shelves, cursor) for cursor in cursors}
    pages = await asyncio.gather(*(shelf.page(page, containing, times) for shelf in shelves))
    merged = [passage for each in pages for passage in each.passages]
    merged.sort(key=lambda passage: (passage.created_at, passage.id), reverse=page.descending)
    return merged[-page.limit :] if page.backwards else merged[: page.limit]


async def _time_of(shelves: Sequence[Shelf], cursor: str) -> float:
    for shelf in shelves:
        with suppress(NotFound):
            return (await shelf.page(Page(1, after=cursor))).after_time
    raise NotFound(f"there is no passage {cursor[:80]!r} to page from")


async def empty_archive(visit: Visit, archive_id: str) -> None:
    folder = folder_of(archive_id)
    # The folder goes with its last file, and one listing may not hold them all.
    with suppress(NotFound):
        while entries := (await visit.shared_memory.list_folder(folder, recursive=True)).entries:
            removals = [pb.Change(path=entry.path, delete=True) for entry in entries if not entry.is_folder]
            await write_shared(visit, f"Delete {archive_id}", removals)

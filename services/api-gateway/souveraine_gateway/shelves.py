"""The places that hold passages: an agent's own memory, and its user's archives."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from souveraine.domain.ids import new_id
from souveraine.domain.passages import folder_of
from souveraine.errors import NotFound
from souveraine.legacy.sharing import SHARED_SHARD, shared_repository
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import memfs_pb2 as pb
from souveraine_gateway.block_changes import write_shared
from souveraine_gateway.context import Visit
from souveraine_gateway.wire.common import MAX_PAGE

if TYPE_CHECKING:
    from souveraine.v1.memfs_pb2_grpc import MemfsAsyncStub


@dataclass(frozen=True)
class Shelf:
    memfs: "MemfsAsyncStub"
    repository: pb.Repository
    actor: pb.Actor.ValueType
    archive_id: str = ""

    async def add(self, passages: Sequence[pb.Passage], operation_id: str = "") -> Sequence[pb.Passage]:
        for passage in passages:
            passage.archive_id = self.archive_id
        request = pb.AddPassagesRequest(
            repository=self.repository,
            operation_id=operation_id or new_id("edit"),
            actor=self.actor,
            passages=passages,
        )
        return (await self.memfs.AddPassages(request)).passages

    async def delete(self, passage_id: str) -> None:
        request = pb.DeletePassageRequest(
            repository=self.repository,
            operation_id=new_id("edit"),
            actor=self.actor,
            passage_id=passage_id,
            archive_id=self.archive_id,
        )
        await self.memfs.DeletePassage(request)

    async def page(self, wanted: pb.ListPassagesRequest) -> pb.PassageList:
        request = pb.ListPassagesRequest(repository=self.repository, archive_id=self.archive_id)
        request.MergeFrom(wanted)
        return await self.memfs.ListPassages(request)

    async def all(self) -> list[pb.Passage]:
        found: list[pb.Passage] = []
        request = pb.ListPassagesRequest(limit=MAX_PAGE)
        while page := (await self.page(request)).passages:
            found += page
            request.after = page[-1].id
        return found


def archive_shelf(visit: Visit, archive_id: str) -> Shelf:
    memfs = visit.gateway.peers.memfs(SHARED_SHARD)
    return Shelf(memfs, shared_repository(visit.caller.user_id), visit.actor, archive_id)


def shelves_of(visit: Visit, agent: Agent) -> list[Shelf]:
    """The agent's own comes first."""
    own = Shelf(visit.gateway.memfs(agent), agent.memory, visit.actor)
    return [own, *(archive_shelf(visit, archive_id) for archive_id in agent.config.archives)]


async def merged_page(shelves: Sequence[Shelf], page: Page, containing: str) -> list[pb.Passage]:
    request = pb.ListPassagesRequest(
        descending=page.descending,
        after=page.after or "",
        before=page.before or "",
        limit=page.limit,
        containing=containing,
    )
    if len(shelves) > 1:
        for cursor in filter(None, (page.after, page.before)):
            request.cursor_times[cursor] = await _time_of(shelves, cursor)
    pages = await asyncio.gather(*(shelf.page(request) for shelf in shelves))
    merged = [passage for each in pages for passage in each.passages]
    merged.sort(key=lambda passage: (passage.created_at, passage.id), reverse=page.descending)
    return merged[-page.limit :] if page.backwards else merged[: page.limit]


async def _time_of(shelves: Sequence[Shelf], cursor: str) -> float:
    for shelf in shelves:
        with suppress(NotFound):
            return (await shelf.page(pb.ListPassagesRequest(after=cursor, limit=1))).after_time
    raise NotFound(f"there is no passage {cursor[:80]!r} to page from")


async def empty_archive(visit: Visit, archive_id: str) -> None:
    shelf = archive_shelf(visit, archive_id)
    request = pb.ListRequest(repository=shelf.repository, folder=folder_of(archive_id), recursive=True)
    # The folder goes with its last file, and one listing may not hold them all.
    with suppress(NotFound):
        while entries := (await shelf.memfs.List(request)).entries:
            removals = [pb.Change(path=entry.path, delete=True) for entry in entries if not entry.is_folder]
            await write_shared(visit, f"Delete {archive_id}", removals)

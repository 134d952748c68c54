"""Adding, listing and deleting passages, which are kept in an agent's own memory or in archives."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from souveraine.core.memory.repository import Repository
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import memfs_pb2 as pb
from souveraine_gateway.schemas.common import MAX_PAGE
from souveraine_gateway.usecases.context import RequestContext


@dataclass(frozen=True)
class PassageStore:
    """One place that holds passages: an agent's own memory, or one archive in its user's repository."""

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


def archive_store(context: RequestContext, archive_id: str) -> PassageStore:
    return PassageStore(context.shared_memory, context.actor, archive_id)


def own_store(context: RequestContext, agent: Agent) -> PassageStore:
    return PassageStore(context.gateway.memory(agent), context.actor)


async def delete_passage(context: RequestContext, agent: Agent, passage_id: str) -> None:
    """Deletes it from the agent's memory, or from whichever of its archives holds it."""
    for store in _all_stores(context, agent):
        with suppress(NotFound):
            return await store.delete(passage_id)
    raise NotFound(f"there is no passage {passage_id}")


async def list_passages(
    context: RequestContext, agent: Agent, page: Page, containing: str
) -> list[pb.Passage]:
    """One page of the agent's own passages and its archives', merged by time."""
    stores = _all_stores(context, agent)
    cursors = filter(None, (page.after, page.before)) if len(stores) > 1 else ()
    times = {cursor: await _time_of(stores, cursor) for cursor in cursors}
    pages = await asyncio.gather(*(store.page(page, containing, times) for store in stores))
    merged = [passage for each in pages for passage in each.passages]
    merged.sort(key=lambda passage: (passage.created_at, passage.id), reverse=page.descending)
    return merged[-page.limit :] if page.backwards else merged[: page.limit]


async def add_passages(
    context: RequestContext, agent: Agent, new: Sequence[pb.Passage]
) -> Sequence[pb.Passage]:
    """Adds them to the agent's own memory."""
    return await own_store(context, agent).add(new)


def _all_stores(context: RequestContext, agent: Agent) -> list[PassageStore]:
    return [
        own_store(context, agent),
        *(archive_store(context, archive_id) for archive_id in agent.config.archives),
    ]


async def _time_of(stores: Sequence[PassageStore], cursor: str) -> float:
    for store in stores:
        with suppress(NotFound):
            return (await store.page(Page(1, after=cursor))).after_time
    raise NotFound(f"there is no passage {cursor[:80]!r} to page from")

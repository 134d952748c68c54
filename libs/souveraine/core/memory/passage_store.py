"""The places that hold passages, for the API and for a custom tool's client."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.core.memory.repository import Repository
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import memfs_pb2 as pb

_PAGE = 1000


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
        while more := (await self.page(Page(_PAGE, after=found[-1].id if found else None))).passages:
            found += more
        return found


def saving_store(memory: AgentMemory, agent: Agent, actor: pb.Actor.ValueType) -> PassageStore:
    """Where the agent's new passages go."""
    if archive_id := agent.config.saving_archive:
        return PassageStore(memory.shared, actor, archive_id)
    return PassageStore(memory, actor)


async def merged_page(stores: Sequence[PassageStore], page: Page, containing: str) -> list[pb.Passage]:
    """One page of them all, by time."""
    cursors = filter(None, (page.after, page.before)) if len(stores) > 1 else ()
    times = {cursor: await _time_of(stores, cursor) for cursor in cursors}
    whole = replace(page, limit=page.offset + page.limit)
    pages = await asyncio.gather(*(store.page(whole, containing, times) for store in stores))
    merged = [passage for each in pages for passage in each.passages]
    merged.sort(key=lambda passage: (passage.created_at, passage.id), reverse=page.descending)
    step = -1 if page.backwards else 1
    return merged[::step][page.offset : whole.limit][::step]


async def _time_of(stores: Sequence[PassageStore], cursor: str) -> float:
    for store in stores:
        with suppress(NotFound):
            return (await store.page(Page(1, after=cursor))).after_time
    raise NotFound(f"there is no passage {cursor[:80]!r} to page from")

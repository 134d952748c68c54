"""Adds the next items of the oldest import, in short transactions with pauses between them."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.domain.imports.items import BATCH_WEIGHT, Chat, Item, Report
from souveraine.domain.passes import IMPORT, JOURNAL
from souveraine.errors import Unavailable
from souveraine.store.agent import tasks
from souveraine.store.imports import chats, jobs
from souveraine.store.imports.jobs import Import
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.importing.writings import add_writing

_JOB_SECONDS = 5
_JOURNAL_LAG = 2 * JOURNAL.batch
"""The import waits for the journal, which also has the agent's live conversations to record."""
_POLL_SECONDS = 0.1


async def handle(job: Job) -> None:
    store, agent_id, deadline = job.backend.store, job.agent.id, time.monotonic() + _JOB_SECONDS
    while current := await store.read(jobs.oldest_accepted, agent_id):
        if time.monotonic() > deadline:
            await job.complete(lambda connection: tasks.queue(connection, agent_id, "", [IMPORT.name]))
            await job.wake_again()
            return
        [journal] = await store.read(tasks.pass_states, agent_id, [JOURNAL.name])
        if journal.last_error and journal.lag > _JOURNAL_LAG:
            raise Unavailable(f"the journal cannot be written: {journal.last_error}")
        if journal.lag > _JOURNAL_LAG:
            await asyncio.sleep(_POLL_SECONDS)
        else:
            await _add_next(job, current)


async def _add_next(job: Job, current: Import) -> None:
    store, report = job.backend.store, Report.model_validate(current.report)
    items = await store.read(jobs.next_items, current.id)
    batch, remember = _leading_chats(items), None
    through = batch[-1][0] if batch else items[0][0] if items else 0
    if items and not isinstance(writing := items[0][1], Chat):
        remember = await add_writing(job, writing, f"{current.id}/{through}", current.format or "", report)

    def add(connection: Connection) -> None:
        tasks.update_pass(connection, job.lease, failures=0, last_error=None)
        for _, chat in batch:
            chats.add_chat(connection, job.agent.id, chat, report)
        if remember:
            remember(connection)
        jobs.advance(connection, current, through, report)

    await store.write_bulk(add)
    await job.backend.bus.wake(job.agent.id, [JOURNAL.name])


def _leading_chats(items: Sequence[tuple[int, Item]]) -> list[tuple[int, Chat]]:
    batch, weight = list[tuple[int, Chat]](), 0
    for number, item in items:
        if not isinstance(item, Chat) or ((weight := weight + item.weight) > BATCH_WEIGHT and batch):
            break
        batch.append((number, item))
    return batch

"""Writes the inbox's files: adds new thoughts, and moves surfaced ones to `sent.md`."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from souveraine.core.memory.retries import retry_on_conflict
from souveraine.core.notice_publisher import publish_notices
from souveraine.domain import inbox
from souveraine.domain.ids import new_id
from souveraine.domain.inbox import OVERFLOW, SENT, InboxFile, InboxItem
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.agent.tasks import Task
from souveraine.store.background import thoughts
from souveraine.store.background.notices import add_notices
from souveraine.store.background.thoughts import SurfacedThought
from souveraine.store.channels import outbox
from souveraine.v1.events_pb2 import Notice
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change
from souveraine_consciousness.common.inbox.surfacing import notice_of, surface_next
from souveraine_consciousness.common.job import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Thought:
    content: str
    priority: Literal["low", "medium", "high"]


async def post_thoughts(job: Job, task: Task, thoughts: Sequence[Thought]) -> None:
    """Adds thoughts to the inbox, but none that waits or has surfaced. Call it before `job.complete`."""
    now, source = time.time(), job.declaration.thought_source
    items = [
        InboxItem(text, source, t.priority, now) for t in thoughts if (text := inbox.thought_text(t.content))
    ]
    if items and job.flags.inbox_enabled:
        await update_inbox(job, task, items)


@retry_on_conflict
async def update_inbox(job: Job, task: Task, posted: Sequence[InboxItem]) -> None:
    """Adds `posted` and brings the files in line with the store. Safe to repeat from any point."""
    backend, agent = job.backend, job.agent
    memory = backend.memory(agent)
    boxes = inbox.parse_inbox((await memory.read(inbox.FILES)).files)
    for problem in filter(None, (box.problem for box in boxes.values())):
        log.warning("inbox file left alone", extra={"reason": problem})
    new = _without_known(boxes, posted)

    def surface(connection: Connection) -> tuple[set[str], list[SurfacedThought]]:
        tasks.extend_lease(connection, job.lease, backend.settings.consciousness.lease_seconds)
        if posted:
            _send_urgent(connection, agent.id, new)
            waiting, turn = [*inbox.waiting_items(boxes), *new], task.first_number or task.number
            surface_next(connection, agent.id, waiting, task.conversation_id, turn)
        # Passes date their thoughts, so one without a date that is back in a box was typed in again.
        thoughts.forget_filed(
            connection, agent.id, [i.id for i in inbox.waiting_items(boxes) if i.date is None]
        )
        return thoughts.surfaced_ids(connection, agent.id), thoughts.unfiled(connection, agent.id)

    known, unfiled = await backend.store.write(surface)
    if changes := _changes(boxes, [item for item in new if item.id not in known], known, unfiled):
        await memory.write(
            changes, actor=ACTOR_SERVER, summary="Update the inbox", operation_id=new_id("inbox")
        )
    # Clients are told last, so that a message sent in answer finds the thought.
    if unfiled:
        await publish_notices(
            backend.bus, agent.id, await backend.store.write(_mark_filed, agent.id, unfiled)
        )


def _send_urgent(connection: Connection, agent_id: str, new: Sequence[InboxItem]) -> None:
    """They do not wait for the person's next message. The key keeps a repeated job from doubling one."""
    if urgent := [item for item in new if item.priority == "high"]:
        known = thoughts.surfaced_ids(connection, agent_id)
        for item in (item for item in urgent if item.id not in known):
            text = f"An urgent thought from my subconscious: {item.content}"
            outbox.tell_person(connection, agent_id, "thought", text, key=item.id)


def _mark_filed(connection: Connection, agent_id: str, filed: Sequence[SurfacedThought]) -> list[Notice]:
    lock_agent(connection, agent_id)
    thoughts.mark(connection, agent_id, [thought.id for thought in filed], filed=True)
    return add_notices(connection, agent_id, [notice_of(thought) for thought in filed])


def _without_known(boxes: dict[str, InboxFile], posted: Sequence[InboxItem]) -> list[InboxItem]:
    seen = {item.id for box in boxes.values() for item in box.items}
    new: dict[str, InboxItem] = {}
    for item in posted:
        if item.id not in seen:
            new.setdefault(item.id, item)
    return list(new.values())


def _changes(
    boxes: dict[str, InboxFile],
    new: Sequence[InboxItem],
    surfaced: set[str],
    unfiled: Sequence[SurfacedThought],
) -> list[Change]:
    added = inbox.place_items(boxes, new, surfaced)
    if new and not added:
        log.warning("thoughts dropped", extra={"reason": "every file of the inbox is closed"})
    moved = {item.id for items in added.values() for item in items}
    bodies = {}
    for path, items in added.items():
        leaving = surfaced | moved if path == OVERFLOW else surfaced
        bodies[path] = boxes[path].rewritten([i for i in boxes[path].items if i.id in leaving], items)
    sent = boxes[SENT]
    newly_sent = _without_known(
        {SENT: sent}, [InboxItem(t.content, t.source, t.priority, t.surfaced_at) for t in unfiled]
    )
    if newly_sent and not sent.problem:
        excess = max(0, len(sent.items) + len(newly_sent) - inbox.MAX_SENT)
        bodies[SENT] = sent.rewritten(sent.items[:excess], newly_sent[-inbox.MAX_SENT :])
    return [
        Change(path=path, write=body, if_version=boxes[path].file.version)
        for path, body in bodies.items()
        if body != boxes[path].file.body
    ]

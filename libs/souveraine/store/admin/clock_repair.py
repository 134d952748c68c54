"""Repairs stored times after the clock was set back, so that work does not wait for it to catch up."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, and_, exists, or_, select, true, update

from souveraine.store.admin.imports import HIDDEN_SECONDS
from souveraine.store.agent.forgettings import forgettings
from souveraine.store.background import schedule_states
from souveraine.store.channels.channels import channels
from souveraine.store.channels.outbox import PENDING, outbox
from souveraine.store.conversation.pending_histories import LEASE_SECONDS, pending_histories
from souveraine.store.db.engine import Now
from souveraine.store.db.schema import agents, conversations, passes, runs, tasks
from souveraine.store.documents.documents import QUEUED, documents
from souveraine.store.imports.jobs import imports
from souveraine.store.policy.kill_switch_state import webhook_calls

SLACK_SECONDS = 60
"""Tolerance for machines whose clocks differ from the database's, and workers whose settings differ."""


@dataclass(frozen=True)
class MaxDelays:
    """How far ahead, in seconds, each kind of stored time may rightly lie."""

    lease: float
    rest: float
    approval: float
    webhook: float


def is_set_back(connection: Connection, waits: MaxDelays) -> bool:
    return bool(
        connection.scalar(_any_too_far_ahead(waits))
        or schedule_states.written_ahead(connection, SLACK_SECONDS)
    )


@cache
def _any_too_far_ahead(waits: MaxDelays) -> Select[bool]:
    return select(or_(*(exists().where(too_far) for _, too_far, _ in _times_too_far_ahead(waits))))


def repair_times(connection: Connection, waits: MaxDelays) -> None:
    """Moves back the times that lie too far ahead. A lease is only shortened, as its worker may be alive."""
    for agent_id in schedule_states.written_ahead(connection, SLACK_SECONDS):
        schedule_states.replan(connection, agent_id)
    for column, too_far, seconds in _times_too_far_ahead(waits):
        connection.execute(update(column.table).where(too_far).values({column: Now() + seconds}))


def _times_too_far_ahead(waits: MaxDelays) -> list[tuple[Column[Any], ColumnElement[bool], float]]:
    """For each column of times: the rows in which it lies too far ahead, and how far ahead to put it."""
    working = ~passes.c.paused
    resting = passes.c.resting
    times: list[tuple[Column[Any], ColumnElement[bool], float, float]] = [
        # A kill switch counts from here.
        (agents.c.resumed_at, true(), 0, 0),
        (agents.c.created_at, agents.c.transition.is_not(None), HIDDEN_SECONDS, HIDDEN_SECONDS),
        (runs.c.lease_until, runs.c.completed_at.is_(None), waits.lease, waits.lease),
        (passes.c.lease_until, working & ~resting, waits.lease, waits.lease),
        (passes.c.lease_until, working & resting, max(waits.rest, waits.lease), waits.lease),
        (channels.c.lease_until, true(), waits.lease, waits.lease),
        (documents.c.lease_until, and_(QUEUED), waits.lease, waits.lease),
        (forgettings.c.lease_until, true(), waits.lease, waits.lease),
        # The pause before a forgetting's next attempt counts from here.
        (forgettings.c.created_at, true(), 0, 0),
        (pending_histories.c.lease_until, true(), LEASE_SECONDS, LEASE_SECONDS),
        (tasks.c.created_at, true(), 0, 0),
        (imports.c.updated_at, imports.c.status == "reading", 0, 0),
        (conversations.c.waiting_until, true(), waits.approval, waits.approval),
        (webhook_calls.c.due_at, true(), waits.webhook, 0),
        # A receiver may ask for any rest, so only an attempt that lies ahead shows that the clock went back.
        (outbox.c.due_at, PENDING & (outbox.c.attempted_at > Now() + SLACK_SECONDS), 0, 0),
    ]
    return [
        (column, among & (column > Now() + (longest + SLACK_SECONDS)), seconds)
        for column, among, longest, seconds in times
    ]

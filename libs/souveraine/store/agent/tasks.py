"""The task queue of the background passes, and each pass's lease and cursor.

A task is queued in the transaction that causes it and deleted in the one that moves its pass's cursor past
it. One worker at a time holds an agent's pass, and takes its tasks in order.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, and_, bindparam, delete, func, insert, or_, select, update

from souveraine.domain.passes import PASSES
from souveraine.store.agent import forgettings
from souveraine.store.agent.agents import Agent, get_agent, lock_agent, lock_for_new_work, take_numbers
from souveraine.store.db.engine import Now, upsert
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, passes, runs, select_fields, tasks

UNSTOPPABLE = [one.name for one in PASSES if not one.stoppable]
LAST_NUMBER = "last_number"
"""In a task's details: where its messages end, if later ones are not its own."""
REDONE = "redone"
"""In a task's details: how often a forgetting has dropped its plan. The next plan needs new operation ids."""


@dataclass(frozen=True)
class Task:
    """Work for one pass. It concerns the conversation's messages from `first_number` up to `number`."""

    number: int
    conversation_id: str
    first_number: int
    details: dict[str, Any]
    created_at: float


@dataclass(frozen=True)
class PassLease:
    """A worker's exclusive hold on one pass of one agent."""

    agent: Agent
    name: str
    claims: int
    failures: int
    cursor: int
    """The pass's cursor when the lease was taken."""


@dataclass(frozen=True)
class PassState:
    name: str
    cursor: int = 0
    failures: int = 0
    last_success_at: float | None = None
    last_error: str | None = None
    lag: int = 0
    """How many tasks wait."""
    paused: bool = False
    paid_calls: int = 0
    set_aside: int = 0
    last_set_aside: str | None = None


_INSERT = Prepared(insert(tasks))
_OF_PASS = and_(tasks.c.pass_name == bindparam("of_pass"), tasks.c.agent_id == bindparam("of_agent"))
_WAITING = Prepared(
    select_fields(tasks, Task).where(_OF_PASS).order_by(tasks.c.number).limit(bindparam("most"))
)
_HANDLED = Prepared(delete(tasks).where(_OF_PASS, tasks.c.number <= bindparam("through")))
_PASS = and_(passes.c.name == bindparam("of_pass"), passes.c.agent_id == bindparam("of_agent"))
_CLAIM = Prepared(
    update(passes)
    .where(_PASS, passes.c.lease_until <= Now(), ~passes.c.paused)
    .values(
        claims=passes.c.claims + 1, lease_until=Now() + bindparam("seconds"), resting=False, failed_under=None
    )
    .returning(passes.c.claims, passes.c.failures, passes.c.cursor)
)
_UPDATE_HELD = Prepared(
    update(passes)
    .where(_PASS, passes.c.claims == bindparam("held"))
    .values(lease_until=Now() + bindparam("seconds"))
)
# The concatenation makes the database search the few live runs, not all the runs that the agent ever had.
_LIVE_RUN = Prepared(
    select(runs.c.id).where(runs.c.completed_at.is_(None), runs.c.agent_id + "" == bindparam("of_agent"))
)
_IS_HELD = Prepared(select(forgettings.holds(bindparam("of_agent")).label("held")))
_DUE = Prepared(
    select(tasks.c.agent_id)
    .distinct()
    .join_from(tasks, agents)
    .outerjoin(passes, and_(passes.c.agent_id == tasks.c.agent_id, passes.c.name == tasks.c.pass_name))
    .where(
        tasks.c.pass_name == bindparam("of_pass"),
        agents.c.transition.is_(None),
        agents.c.stop.is_(None) | or_(*(tasks.c.pass_name == name for name in UNSTOPPABLE)),
        func.coalesce(passes.c.lease_until, 0) <= Now(),
        passes.c.paused.is_not(True),
    )
    .limit(1000)
)


def queue(
    connection: Connection,
    agent_id: str,
    conversation_id: str,
    pass_names: Sequence[str],
    first_number: int = 0,
    details: Mapping[str, Any] | None = None,
) -> list[str]:
    """Queues one task for each pass. Returns the passes to wake once the transaction has committed."""
    task = Task(
        take_numbers(connection, agent_id, 1), conversation_id, first_number, dict(details or {}), time.time()
    )
    _INSERT.run_each(connection, [vars(task) | {"agent_id": agent_id, "pass_name": n} for n in pass_names])
    return list(pass_names)


def agents_due(connection: Connection, name: str) -> list[str]:
    return [row.agent_id for row in _DUE.all(connection, {"of_pass": name})]


def backlog(connection: Connection, name: str) -> tuple[int, float | None]:
    """How many of a pass's tasks wait, and since when, without those that a kill switch holds."""
    waiting = select(func.count(), func.min(tasks.c.created_at)).join_from(tasks, agents)
    count, since = connection.execute(waiting.where(tasks.c.pass_name == name, agents.c.stop.is_(None))).one()
    return count, since


def can_wait_for_turn(connection: Connection, name: str, agent_id: str, seconds: float) -> bool:
    """Whether the agent has a live turn, and the pass's oldest task is younger than `seconds`."""
    if _LIVE_RUN.first(connection, {"of_agent": agent_id}) is None:
        return False
    oldest = _WAITING.first(connection, {"of_pass": name, "of_agent": agent_id, "most": 1})
    return oldest is not None and time.time() - oldest.created_at < seconds


def claim(
    connection: Connection, name: str, agent_id: str, seconds: float, most: int
) -> tuple[PassLease, list[Task]] | None:
    """Takes the lease and the oldest tasks. None with no task, or if the pass is held, resting or paused."""
    which = {"of_pass": name, "of_agent": agent_id}
    if lock_for_new_work(connection, agent_id) and name not in UNSTOPPABLE:
        return None
    if _IS_HELD.scalar(connection, which):
        return None
    waiting = [Task(*row) for row in _WAITING.all(connection, which | {"most": most})]
    if not waiting:
        return None
    if not (row := _CLAIM.first(connection, which | {"seconds": seconds})):
        fresh = {
            "agent_id": agent_id,
            "name": name,
            "cursor": 0,
            "claims": 0,
            "lease_until": 0,
            "failures": 0,
        }
        connection.execute(upsert(connection, passes).on_conflict_do_nothing(), fresh)
        row = _CLAIM.first(connection, which | {"seconds": seconds})
    return (PassLease(get_agent(connection, agent_id), name, *row), waiting) if row else None


def extend_lease(connection: Connection, lease: PassLease, seconds: float, /, **values: Any) -> None:
    """Extends the lease to `seconds` from now, or raises `LeaseLost`. This fences a pass's writes."""
    lock_agent(connection, lease.agent.id)
    which = {"of_pass": lease.name, "of_agent": lease.agent.id, "held": lease.claims, "seconds": seconds}
    if not _UPDATE_HELD.run(connection, which | values):
        raise LeaseLost


def update_pass(connection: Connection, lease: PassLease, /, **values: Any) -> None:
    """Updates the pass's row without extending its lease, or raises `LeaseLost`."""
    lock_agent(connection, lease.agent.id)
    held = update(passes).where(_PASS, passes.c.claims == lease.claims).values(claims=lease.claims, **values)
    if not connection.execute(held, {"of_pass": lease.name, "of_agent": lease.agent.id}).rowcount:
        raise LeaseLost


def save_details(connection: Connection, lease: PassLease, task: Task, details: Mapping[str, Any]) -> None:
    """Replaces a task's details, for the worker that takes it up after a crash."""
    update_pass(connection, lease)
    which = {"of_pass": lease.name, "of_agent": lease.agent.id}
    details = {**details, **({REDONE: task.details[REDONE]} if REDONE in task.details else {})}
    connection.execute(
        update(tasks).where(_OF_PASS, tasks.c.number == task.number), which | {"details": details}
    )


def complete(connection: Connection, lease: PassLease, through: int) -> bool:
    """Deletes the handled tasks, moves the cursor and releases the lease. Returns whether more tasks wait."""
    done = {"cursor": through, "failures": 0, "last_error": None, "last_success_at": time.time()}
    extend_lease(connection, lease, -1, claims=lease.claims + 1, paid_calls=0, **done)
    which = {"of_pass": lease.name, "of_agent": lease.agent.id}
    _HANDLED.run(connection, which | {"through": through})
    return _WAITING.first(connection, which | {"most": 1}) is not None


def pass_states(connection: Connection, agent_id: str, names: Sequence[str]) -> list[PassState]:
    p = passes.c
    query = select(*(p[name] for name in PassState.__dataclass_fields__ if name != "lag"))
    query = query.where(p.agent_id == agent_id)
    known = {row.name: dict(row._asdict()) for row in connection.execute(query)}
    waiting = select(tasks.c.pass_name, func.count()).where(
        tasks.c.pass_name.in_(names), tasks.c.agent_id == agent_id
    )
    lags = dict(connection.execute(waiting.group_by(tasks.c.pass_name)).all())
    return [PassState(**known.get(name, {"name": name}), lag=lags.get(name, 0)) for name in names]

"""Calls between agents: each is one message or task, from when it is sent until its run has ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Row,
    Select,
    Table,
    Text,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from souveraine.store.account.users import lock_user
from souveraine.store.conversation.runs import Origin, RunRequest
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, metadata, partial_index, required, runs

agent_calls = Table(
    "agent_calls",
    metadata,
    Column("id", Text, primary_key=True),
    # The tool call that made it, which may have made several.
    required("operation_id", Text),
    # The run that its chain began with.
    required("chain_id", Text),
    required("sender_id", Text),
    belongs_to("agents", "agent_id"),
    belongs_to("conversations", "conversation_id"),
    required("request", JSON),
    # Emptied once the conversation has it.
    required("text", Text),
    required("created_at", Double),
    Column("run_id", Text),
    # Why it got no run.
    Column("error", Text),
    required("is_open", Boolean),
    Index("agent_calls_by_operation", "operation_id"),
    Index("agent_calls_by_chain", "chain_id"),
    partial_index("agent_calls_open", "created_at", where="is_open"),
)
ABANDONED = "the turn that sent it was stopped"

_ROW = agent_calls.c
_IN_ORDER = select(agent_calls).order_by(_ROW.created_at, _ROW.id)
_OPEN = Prepared(_IN_ORDER.where(_ROW.is_open))


@dataclass(frozen=True)
class AgentCall:
    id: str
    operation_id: str
    chain_id: str
    sender_id: str
    agent_id: str
    conversation_id: str
    request: RunRequest
    text: str
    created_at: float
    run_id: str | None = None
    error: str | None = None
    is_open: bool = True

    @property
    def origin(self) -> Origin:
        assert self.request.origin
        return self.request.origin

    @property
    def is_queued(self) -> bool:
        return self.is_open and self.run_id is None


def lock_calls_of(connection: Connection, user_id: str) -> None:
    """Lets one of the user's agents send at a time, so that each sees who else waits and what is counted."""
    lock_user(connection, user_id)


def add(connection: Connection, call: AgentCall) -> None:
    request = call.request.model_dump(exclude_defaults=True)
    connection.execute(insert(agent_calls), vars(call) | {"request": request})


def find(connection: Connection, call_id: str) -> AgentCall | None:
    return next(iter(_calls(connection, _IN_ORDER.where(_ROW.id == call_id))), None)


def find_locked(connection: Connection, call_id: str) -> AgentCall | None:
    return next(iter(_calls(connection, _IN_ORDER.where(_ROW.id == call_id).with_for_update())), None)


def made_by(connection: Connection, operation_id: str) -> list[AgentCall]:
    return _calls(connection, _IN_ORDER.where(_ROW.operation_id == operation_id))


def open_calls(connection: Connection, user_id: str | None = None) -> list[AgentCall]:
    if not user_id:
        return [_call(row) for row in _OPEN.all(connection, {})]
    of_user = _IN_ORDER.join(agents, agents.c.id == _ROW.agent_id).where(agents.c.user_id == user_id)
    return _calls(connection, of_user.where(_ROW.is_open))


def is_next(connection: Connection, call: AgentCall) -> bool:
    """Whether no older call is queued for the same conversation."""
    queued = (_ROW.is_open, _ROW.run_id.is_(None), _ROW.conversation_id == call.conversation_id)
    oldest: str | None = connection.scalar(_IN_ORDER.with_only_columns(_ROW.id).where(*queued).limit(1))
    return oldest == call.id


def count_in_chain(connection: Connection, chain_id: str) -> int:
    """Calls that were refused cost nothing, and are not counted."""
    return connection.scalar(select(func.count()).where(_ROW.chain_id == chain_id, _ROW.error.is_(None))) or 0


def mark_started(connection: Connection, call_id: str, run_id: str) -> None:
    connection.execute(update(agent_calls).where(_ROW.id == call_id).values(run_id=run_id, text=""))


def close(connection: Connection, call_id: str, error: str | None = None) -> None:
    closing = update(agent_calls).where(_ROW.id == call_id, _ROW.is_open)
    connection.execute(closing.values(is_open=False, error=error, text=""))


def withdraw(connection: Connection, call_id: str, reason: str) -> str | None:
    """Closes a call that is still queued. If it has begun by now, returns its run's id instead."""
    call = find_locked(connection, call_id)
    if call and call.is_queued:
        close(connection, call_id, reason)
    return call.run_id if call else None


def has_ended(connection: Connection, call: AgentCall) -> bool:
    """Whether it has had its run."""
    active = select(runs.c.id).where(runs.c.id == call.run_id, runs.c.completed_at.is_(None))
    return call.run_id is not None and connection.scalar(active) is None


def is_abandoned(connection: Connection, call: AgentCall) -> bool:
    """Whether its caller no longer waits, or a turn that it follows from was cancelled, halted or deleted."""
    senders = call.origin.senders
    query = select(runs.c.id, runs.c.status).where(runs.c.id.in_([each.run_id for each in senders]))
    statuses = {row.id: row.status for row in connection.execute(query)}
    if call.origin.awaited and statuses.get(senders[-1].run_id) not in ("created", "running"):
        return True
    agent_ids = {each.agent_id for each in senders}
    live = select(agents.c.stop).where(agents.c.id.in_(agent_ids), agents.c.transition.is_(None))
    not_halted = sum(not stop or stop["action"] != "halt" for stop in connection.scalars(live))
    return "cancelled" in statuses.values() or not_halted < len(agent_ids)


def abandoned_calls(connection: Connection) -> list[AgentCall]:
    return [c for c in open_calls(connection) if is_abandoned(connection, c) and not has_ended(connection, c)]


def finished_chains(connection: Connection, before: float) -> list[str]:
    """The chains in which nothing is under way, and whose newest call is older than `before`."""
    other = agent_calls.alias().c
    is_open = exists().where(other.chain_id == _ROW.chain_id, other.is_open)
    is_running = exists().where(runs.c.id == _ROW.chain_id, runs.c.completed_at.is_(None))
    quiet = select(_ROW.chain_id).where(~is_open, ~is_running).group_by(_ROW.chain_id)
    return list(connection.scalars(quiet.having(func.max(_ROW.created_at) < before).limit(1000)))


def delete_chains(connection: Connection, chain_ids: Sequence[str]) -> None:
    connection.execute(delete(agent_calls).where(_ROW.chain_id.in_(chain_ids)))


def _calls(connection: Connection, query: Select[Any]) -> list[AgentCall]:
    return [_call(row) for row in connection.execute(query)]


def _call(row: Row[Any]) -> AgentCall:
    return AgentCall(**{**row._asdict(), "request": RunRequest.model_validate(row.request)})

"""When each schedule last fired and is next due. The schedules themselves are files in the memory."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Double,
    Table,
    Text,
    bindparam,
    case,
    select,
    update,
)

from souveraine.store.agent.agents import lock_agent
from souveraine.store.db.engine import Now, upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, metadata, partial_index, required

agendas = Table(
    "agendas",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    # The version of the files that `states` was worked out from.
    required("version", Text),
    # Rises with every change, so that a worker whose reading is out of date cannot write.
    required("revision", BigInteger),
    # When a worker should next read the files: a schedule is due then, or they have changed.
    Column("look_at", Double),
    required("states", JSON),
    # The latest time that the clock has shown at a write. If it lies ahead, the clock was set back.
    required("written_at", Double, server_default="0"),
    partial_index("agendas_to_look_at", "look_at", where="look_at IS NOT NULL"),
)


class Firing(BaseModel):
    """A firing that is not done: it waits to start, or its turn has not succeeded yet."""

    since: float
    """When a worker found it due. Time in which the server was down does not count."""
    run_id: str | None = None
    """Its latest run."""
    started_at: float | None = None
    attempts: int = 0
    error: str | None = None
    """Why the try before the latest failed."""
    told: bool = False
    """Whether the person has been given its text."""


class ScheduleState(BaseModel):
    """What the store keeps of one schedule."""

    timing: str = ""
    """What `next_at` was worked out from."""
    next_at: float | None = None
    planned_at: float | None = None
    """When it was worked out."""
    triggered_for: float | None = None
    """The time of an extra firing that was asked for."""
    trigger_id: str = ""
    last_fired_at: float | None = None
    last_run_id: str | None = None
    fire_count: int = 0
    firing: Firing | None = None
    file_version: str = ""
    by_person: bool = False
    """Whether a person wrote that version of the file."""

    @property
    def due_at(self) -> float | None:
        return min((time for time in (self.next_at, self.triggered_for) if time is not None), default=None)

    @property
    def open_run_id(self) -> str | None:
        return self.firing.run_id if self.firing else None

    def is_due(self, now: float) -> bool:
        return self.due_at is not None and self.due_at <= now


@dataclass(frozen=True)
class DueCheck:
    """An agent whose schedule files a worker should read now, with the revision of its row."""

    agent_id: str
    revision: int


_CORRECTION_SECONDS = 3 * 3600
"""As in cron, a clock that goes back by more than this was wrong, so its firings do not count."""
_ROW = agendas.c
_STATES = Prepared(select(_ROW.states).where(_ROW.agent_id == bindparam("agent_id")))
_WRITTEN_NOW = case((_ROW.written_at > Now(), _ROW.written_at), else_=Now())
_DUE = select(_ROW.agent_id, _ROW.revision).join(agents).where(_ROW.look_at <= Now())
_DUE_IN_SHARD = Prepared(
    _DUE.where(agents.c.shard == bindparam("of_shard"), agents.c.transition.is_(None))
    .order_by(_ROW.look_at)
    .limit(bindparam("most"))
)
_SECONDS_TO_NEXT = Prepared(
    select((_ROW.look_at - Now()).label("seconds"))
    .select_from(agendas.join(agents))
    .where(_ROW.look_at <= Now() + bindparam("within"))
    .where(agents.c.shard == bindparam("of_shard"), agents.c.transition.is_(None))
    .order_by(_ROW.look_at)
    .limit(1)
)


def record_versions(connection: Connection, versions: Mapping[str, str]) -> None:
    """Takes memfs's versions of agents' schedule files, and makes a check due where one has changed."""
    known = select(agents.c.id, _ROW.version).outerjoin(agendas).where(agents.c.id.in_(versions))
    for agent_id, version in connection.execute(known.order_by(agents.c.id)).all():
        if version is not None or versions[agent_id]:
            look_at = case((_ROW.version == versions[agent_id], _ROW.look_at), else_=0)
            _change(connection, agent_id, look_at=look_at)


def check_again(connection: Connection, agent_id: str, seconds: float = 0) -> None:
    values = {"look_at": Now() + seconds, "revision": _ROW.revision + 1, "written_at": _WRITTEN_NOW}
    connection.execute(update(agendas).where(_ROW.agent_id == agent_id).values(values))


def due_checks(connection: Connection, shard: int, most: int) -> list[DueCheck]:
    return [DueCheck(*row) for row in _DUE_IN_SHARD.all(connection, {"of_shard": shard, "most": most})]


def seconds_to_next_check(connection: Connection, shard: int, within: float) -> float | None:
    """Negative if one is overdue, and None if there is none within so many seconds."""
    seconds: float | None = _SECONDS_TO_NEXT.scalar(connection, {"of_shard": shard, "within": within})
    return seconds


def claim_check(connection: Connection, check: DueCheck) -> float | None:
    """Locks the row and returns the database's time, or None if the row changed since the check was due."""
    mine = (_ROW.agent_id == check.agent_id, _ROW.revision == check.revision)
    return connection.scalar(
        update(agendas).where(*mine).values(revision=check.revision + 1).returning(Now())
    )


def states_of(connection: Connection, agent_id: str) -> dict[str, ScheduleState]:
    stored = _STATES.scalar(connection, {"agent_id": agent_id}) or {}
    return {name: ScheduleState.model_validate(state) for name, state in stored.items()}


def save_states(
    connection: Connection,
    agent_id: str,
    states: Mapping[str, ScheduleState],
    version: str,
    look_at: float | None,
) -> None:
    """Saves states that were read under `lock_agent`, and the time of the next check."""
    before, now = states_of(connection, agent_id), connection.execute(select(Now())).scalar_one()
    stamped = {
        name: state.model_copy(update={"planned_at": now})
        for name, state in states.items()
        if state.next_at != before.get(name, ScheduleState()).next_at
    }
    stored = _stored({**states, **stamped})
    _change(connection, agent_id, states=stored, version=version, look_at=look_at, written_at=_WRITTEN_NOW)


def written_ahead(connection: Connection, slack_seconds: float) -> list[str]:
    """The agents whose row was written at a time that is still to come, so the clock was set back."""
    ahead = select(_ROW.agent_id).where(_ROW.written_at > Now() + slack_seconds)
    return list(connection.scalars(ahead.order_by(_ROW.agent_id).limit(1000)))


def replan(connection: Connection, agent_id: str) -> None:
    lock_agent(connection, agent_id)
    now = connection.execute(select(Now())).scalar_one()
    states = {
        name: after_clock_set_back(state, now) for name, state in states_of(connection, agent_id).items()
    }
    _change(connection, agent_id, states=_stored(states), look_at=0, written_at=now)


def after_clock_set_back(state: ScheduleState, now: float) -> ScheduleState:
    """Forgets a recurring schedule's next time if it was worked out at a time that is still to come."""
    if (firing := state.firing) and max(firing.since, firing.started_at or 0) > now:
        times = {"since": now, "started_at": firing.started_at and now}
        state = state.model_copy(update={"firing": firing.model_copy(update=times)})
    if state.triggered_for:
        state = state.model_copy(update={"triggered_for": min(state.triggered_for, now)})
    planned_at = state.planned_at or state.last_fired_at or 0
    if state.next_at is None or planned_at <= now or state.timing.startswith("once "):
        return state
    # Planning again after a small step back would repeat the firing that has just happened.
    if planned_at - now < min(_CORRECTION_SECONDS, state.next_at - planned_at):
        return state
    return state.model_copy(
        update={"timing": "", "last_fired_at": min(state.last_fired_at or 0, now) or None}
    )


def _stored(states: Mapping[str, ScheduleState]) -> dict[str, object]:
    return {name: state.model_dump(exclude_defaults=True) for name, state in states.items()}


def _change(connection: Connection, agent_id: str, **values: object) -> None:
    """Updates the agent's row, or inserts one that is due a check at once."""
    row = {
        "agent_id": agent_id,
        "version": "",
        "revision": 0,
        "look_at": 0,
        "written_at": Now(),
        "states": values.get("states", {}),
    }
    changes = {"revision": _ROW.revision + 1, **values}
    connection.execute(
        upsert(connection, agendas)
        .values(row)
        .on_conflict_do_update(index_elements=["agent_id"], set_=changes)
    )

"""An agent's runs by sequence number, for the streams that follow it."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, select

from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, conversations, passes, runs, tasks

_QUIET_COUNTER = Prepared(
    select(agents.c.counter)
    .join_from(conversations, agents)
    .where(conversations.c.id == bindparam("conversation_id"), conversations.c.waiting_until.is_(None))
    .where(agents.c.transition.is_(None))
)
_COUNTER = Prepared(
    select(agents.c.counter).where(agents.c.id == bindparam("agent_id"), agents.c.transition.is_(None))
)
_RUNS_BETWEEN = Prepared(
    select(runs)
    .where(runs.c.agent_id == bindparam("of_agent"))
    .where(runs.c.first_number > bindparam("after"), runs.c.first_number <= bindparam("through"))
    .order_by(runs.c.first_number)
    .limit(bindparam("most"))
)


def counter(connection: Connection, agent_id: str) -> int | None:
    """The agent's latest sequence number, unless it is deleted."""
    number: int | None = _COUNTER.scalar(connection, {"agent_id": agent_id})
    return number


def quiet_counter(connection: Connection, conversation_id: str) -> int | None:
    """As `counter`, for a conversation's agent. None too if the conversation has calls waiting."""
    number: int | None = _QUIET_COUNTER.scalar(connection, {"conversation_id": conversation_id})
    return number


def counters(connection: Connection, agent_ids: Collection[str]) -> dict[str, int]:
    """Each agent's latest sequence number. A deleted agent is left out."""
    query = select(agents.c.id, agents.c.counter).where(agents.c.transition.is_(None))
    return dict(connection.execute(query.where(agents.c.id.in_(agent_ids))).all())


def runs_between(connection: Connection, agent_id: str, after: int, through: int, most: int) -> list[Run]:
    span = {"of_agent": agent_id, "after": after, "through": through, "most": most}
    return [run_from_row(row) for row in _RUNS_BETWEEN.all(connection, span)]


def runs_numbered(connection: Connection, agent_id: str, first_numbers: Collection[int]) -> list[Run]:
    return _runs(connection, agent_id, runs.c.first_number.in_(first_numbers))


def next_run(connection: Connection, run: Run, through: int) -> Run | None:
    """The one after it in its conversation, if that is numbered up to `through`."""
    later = runs.c.first_number.between(run.first_number + 1, through)
    found = _runs(connection, run.agent_id, later & (runs.c.conversation_id == run.conversation_id), 1)
    return found[0] if found else None


def run_before(connection: Connection, conversation_id: str, number: int) -> Run | None:
    """The conversation's newest run that began before this number."""
    query = select(runs).where(runs.c.conversation_id == conversation_id, runs.c.first_number < number)
    row = connection.execute(query.order_by(runs.c.created_at.desc()).limit(1)).first()
    return run_from_row(row) if row else None


def active_runs(connection: Connection, agent_id: str) -> list[Run]:
    # Sorted here, since SQLite would follow the index of that order through all the agent's runs.
    query = select(runs).where(runs.c.agent_id == agent_id, runs.c.completed_at.is_(None))
    return sorted(map(run_from_row, connection.execute(query)), key=lambda run: run.first_number)


def has_pending_passes(connection: Connection, run: Run, names: Collection[str]) -> bool:
    """Whether one of the passes has yet to follow up the run, and is not failing."""
    its_pass = and_(passes.c.agent_id == tasks.c.agent_id, passes.c.name == tasks.c.pass_name)
    query = (
        select(tasks.c.number)
        .outerjoin(passes, its_pass)
        .where(
            tasks.c.pass_name.in_(names),
            tasks.c.agent_id == run.agent_id,
            tasks.c.first_number == run.first_number,
            func.coalesce(passes.c.failures, 0) == 0,
        )
    )
    return connection.execute(query).first() is not None


def _runs(
    connection: Connection, agent_id: str, condition: ColumnElement[bool], most: int | None = None
) -> list[Run]:
    query = select(runs).where(runs.c.agent_id == agent_id, condition).order_by(runs.c.first_number)
    return [run_from_row(row) for row in connection.execute(query.limit(most))]

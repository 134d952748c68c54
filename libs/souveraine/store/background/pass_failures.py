"""The failure state of passes: backoff (`resting`), paid model calls, pauses, and work that was set aside."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from souveraine.errors import OverLimit
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent, get_agent, lock_agent
from souveraine.store.agent.tasks import PassLease
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, passes, users

MAX_PAID_CALLS = 8
"""The most billed model calls for one exchange, or for one piece of a longer job."""
OUT_OF_CALLS = f"the pass has had its {MAX_PAID_CALLS} paid calls"

_THE_PASS = (passes.c.agent_id == bindparam("of_agent"), passes.c.name == bindparam("of_pass"))
_PAID_CALLS = Prepared(select(passes.c.paid_calls).where(*_THE_PASS))
_COUNT_PAID_CALL = Prepared(update(passes).where(*_THE_PASS).values(paid_calls=passes.c.paid_calls + 1))
_FAILED = Prepared(
    select(passes.c.agent_id, passes.c.failed_under)
    .join_from(passes, agents)
    .where(passes.c.name == bindparam("of_pass"))
    .where(passes.c.failed_under.is_not(None), agents.c.transition.is_(None))
)


@dataclass(frozen=True)
class PassProblem:
    """A pass of one agent that is failing, or has set work aside."""

    agent_id: str
    agent_name: str
    user_name: str
    name: str
    paused: bool
    last_error: str | None
    set_aside: int
    last_set_aside: str | None


def paid_calls(connection: Connection, agent_id: str, name: str) -> int:
    return _PAID_CALLS.scalar(connection, {"of_agent": agent_id, "of_pass": name}) or 0


def check_paid_calls(connection: Connection, agent_id: str, name: str) -> None:
    if paid_calls(connection, agent_id, name) >= MAX_PAID_CALLS:
        raise OverLimit(OUT_OF_CALLS)


def count_paid_call(connection: Connection, agent_id: str, name: str) -> None:
    _COUNT_PAID_CALL.run(connection, {"of_agent": agent_id, "of_pass": name})


def record_progress(connection: Connection, lease: PassLease) -> None:
    """Resets the count of paid calls, once a piece of the work is finished and stored."""
    tasks.update_pass(connection, lease, paid_calls=0)


def record_set_aside(connection: Connection, lease: PassLease, reason: str) -> None:
    tasks.update_pass(connection, lease, set_aside=passes.c.set_aside + 1, last_set_aside=reason)


def record_failure(
    connection: Connection,
    lease: PassLease,
    reason: str,
    rest_seconds: float,
    under: str | None,
    *,
    pause: bool,
) -> None:
    """Records a failure and starts the backoff. `under` is a digest of the models and settings in use."""
    values = {"failures": lease.failures + 1, "resting": True, "paused": pause, "failed_under": under}
    # Keep the error that used the calls up: it says more than that they are gone.
    cause = {} if reason.endswith(OUT_OF_CALLS) and lease.failures else {"last_error": reason}
    tasks.extend_lease(connection, lease, rest_seconds, claims=lease.claims + 1, **values, **cause)


def resume(connection: Connection, agent_id: str, name: str) -> None:
    """Ends a rest or a pause. A worker that is trying again just now keeps its lease."""
    lock_agent(connection, agent_id)
    fresh = {"lease_until": 0, "paused": False, "paid_calls": 0, "failed_under": None, "failures": 0}
    connection.execute(update(passes).where(*_row(agent_id, name), passes.c.resting).values(fresh))


def clear_set_aside(connection: Connection, agent_id: str, name: str) -> None:
    connection.execute(update(passes).where(*_row(agent_id, name)).values(set_aside=0, last_set_aside=None))


def failed_agents(connection: Connection, name: str) -> list[tuple[Agent, str]]:
    """The agents for whom the pass rests or is paused, each with the conditions under which it failed."""
    failed = _FAILED.all(connection, {"of_pass": name})
    return [(get_agent(connection, agent_id), under) for agent_id, under in failed]


def list_problems(connection: Connection) -> list[PassProblem]:
    p = passes.c
    whose = (p.agent_id, agents.c.name, users.c.name)
    query = select(*whose, p.name, p.paused, p.last_error, p.set_aside, p.last_set_aside)
    query = query.join_from(passes, agents).join(users).where(p.last_error.is_not(None) | (p.set_aside > 0))
    return [
        PassProblem(*row)
        for row in connection.execute(query.order_by(p.paused.desc(), agents.c.name, p.name))
    ]


def _row(agent_id: str, name: str) -> tuple[ColumnElement[bool], ...]:
    return passes.c.agent_id == agent_id, passes.c.name == name

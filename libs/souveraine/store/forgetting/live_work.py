"""The turns and passes that work on an agent, and may hold in their memory what is being forgotten."""

from sqlalchemy import Connection, select, update

from souveraine.store.agent.agents import lock_agent
from souveraine.store.db.engine import Now
from souveraine.store.db.schema import agents, passes, runs

_ACTIVE = runs.c.completed_at.is_(None)


def held_runs(connection: Connection, agent_id: str, spared_run: str) -> list[str]:
    held = select(runs.c.id).where(_ACTIVE, runs.c.agent_id == agent_id, runs.c.lease_until > Now())
    return list(connection.scalars(held.where(runs.c.id != spared_run)))


def active_runs(connection: Connection, agent_id: str) -> list[str]:
    return list(connection.scalars(select(runs.c.id).where(_ACTIVE, runs.c.agent_id == agent_id)))


def take_runs_away(connection: Connection, agent_id: str, spared_run: str) -> list[str]:
    """Fences off the workers of the agent's runs. Others go on from the last stored step."""
    lock_agent(connection, agent_id)
    begun = (_ACTIVE, runs.c.agent_id == agent_id, runs.c.id != spared_run, runs.c.claims > 0)
    taken = update(runs).where(*begun, runs.c.lease_until > 0).values(claims=runs.c.claims + 1, lease_until=0)
    return list(connection.scalars(taken.returning(runs.c.id)))


def has_working_pass(connection: Connection, agent_id: str, spared_pass: str) -> bool:
    p = passes.c
    working = (p.agent_id == agent_id, p.name != spared_pass, p.lease_until > Now(), ~p.resting)
    return connection.scalar(select(p.name).where(*working).limit(1)) is not None


def fence_passes(connection: Connection, agent_id: str, spared_pass: str) -> None:
    """So that a worker that was frozen past its lease stores nothing when it wakes."""
    lock_agent(connection, agent_id)
    others = update(passes).where(passes.c.agent_id == agent_id, passes.c.name != spared_pass)
    connection.execute(others.values(claims=passes.c.claims + 1))


def has_recent_runs(connection: Connection, seconds: float) -> bool:
    """Whether any agent's run is under way, or one ended in the last `seconds`."""
    if connection.scalar(select(runs.c.id).where(_ACTIVE).limit(1)):
        return True
    ended = select(agents.c.id).where(agents.c.last_run_at > Now() - seconds)
    return connection.scalar(ended.limit(1)) is not None


def run_ids(connection: Connection, agent_id: str) -> list[str]:
    return list(connection.scalars(select(runs.c.id).where(runs.c.agent_id == agent_id)))

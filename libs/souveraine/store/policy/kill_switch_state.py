"""The state of kill switches: those that have tripped, their webhook calls, and posted metrics."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Double, Integer, Table, Text, delete, insert, select, update

from souveraine.store.agent.tasks import UNSTOPPABLE
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.engine import Now, put_row
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.schema import (
    agents,
    belongs_to,
    metadata,
    passes,
    required,
    runs,
    select_fields,
    users,
)

trips = Table(
    "trips",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("key", Text, primary_key=True),
    required("name", Text),
    required("action", Text),
    required("reason", Text),
    required("tripped_at", Double),
)

webhook_calls = Table(
    "webhook_calls",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    required("body", Text),
    required("attempts", Integer),
    required("due_at", Double),
)

posted_metrics = Table(
    "posted_metrics",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("name", Text, primary_key=True),
    required("value", Double),
)


@dataclass(frozen=True)
class TrippedSwitch:
    key: str
    """An id that changes with the switch's condition or action, so that an edited switch trips anew."""
    name: str
    action: str
    reason: str
    tripped_at: float


@dataclass(frozen=True)
class WebhookCall:
    id: str
    body: str
    attempts: int


@dataclass(frozen=True)
class StoppedAgent:
    id: str
    name: str
    user: str
    stop: dict[str, str]


def stopped_agents(connection: Connection, page: Page) -> list[StoppedAgent]:
    """All users' halted and paused agents. They are found through their trips, so no other row is read."""
    stopping = select(trips.c.agent_id).where(trips.c.action != "alert")
    query = select(agents.c.id, agents.c.name, users.c.name.label("user"), agents.c.stop)
    query = query.join_from(agents, users).where(
        agents.c.id.in_(stopping), agents.c.stop.is_not(None), agents.c.transition.is_(None)
    )
    rows = fetch_page(connection, query, agents, agents.c.created_at, page)
    return [StoppedAgent(**row._mapping) for row in rows]


def list_tripped(connection: Connection, agent_id: str) -> list[TrippedSwitch]:
    query = select_fields(trips, TrippedSwitch)
    rows = connection.execute(
        query.where(trips.c.agent_id == agent_id).order_by(trips.c.tripped_at, trips.c.key)
    )
    return [TrippedSwitch(*row) for row in rows]


def all_trips(connection: Connection) -> dict[str, dict[str, str]]:
    """By agent and key, the action of every switch that has tripped."""
    found: dict[str, dict[str, str]] = {}
    for agent_id, key, action in connection.execute(select(trips.c.agent_id, trips.c.key, trips.c.action)):
        found.setdefault(agent_id, {})[key] = action
    return found


def add(connection: Connection, agent_id: str, trip: TrippedSwitch) -> None:
    connection.execute(insert(trips), vars(trip) | {"agent_id": agent_id})


def clear(connection: Connection, agent_id: str, keys: Collection[str]) -> None:
    connection.execute(delete(trips).where(trips.c.agent_id == agent_id, trips.c.key.in_(keys)))


def stop(connection: Connection, agent_id: str, action: str, reason: str) -> None:
    connection.execute(
        update(agents).where(agents.c.id == agent_id).values(stop={"action": action, "reason": reason})
    )


def resume(connection: Connection, agent_id: str) -> None:
    connection.execute(delete(trips).where(trips.c.agent_id == agent_id, trips.c.action != "alert"))
    connection.execute(
        update(agents).where(agents.c.id == agent_id).values(stop=None, resumed_at=time.time())
    )


def resumed_at(connection: Connection, agent_id: str) -> float:
    return connection.scalar(select(agents.c.resumed_at).where(agents.c.id == agent_id)) or 0


def live_runs(connection: Connection, agent_id: str) -> list[Run]:
    """Locks and returns the agent's active runs."""
    query = select(runs).where(runs.c.agent_id == agent_id, runs.c.completed_at.is_(None))
    return [run_from_row(row) for row in connection.execute(query.with_for_update())]


def revoke_pass_leases(connection: Connection, agent_id: str) -> None:
    """Ends the leases on the agent's passes, so that their workers stop. The tasks stay."""
    held = (passes.c.agent_id == agent_id, passes.c.name.not_in(UNSTOPPABLE))
    connection.execute(update(passes).where(*held).values(claims=passes.c.claims + 1, lease_until=0))


def metrics(connection: Connection, agent_id: str) -> dict[str, float]:
    c = posted_metrics.c
    return dict(connection.execute(select(c.name, c.value).where(c.agent_id == agent_id)).all())


def post_metrics(connection: Connection, agent_id: str, values: Mapping[str, float]) -> None:
    for name, value in values.items():
        put_row(connection, posted_metrics, {"agent_id": agent_id, "name": name, "value": value})


def queue_call(connection: Connection, agent_id: str, call_id: str, body: str) -> None:
    connection.execute(
        insert(webhook_calls).values(id=call_id, agent_id=agent_id, body=body, attempts=0, due_at=0)
    )


def due_calls(connection: Connection, most: int) -> list[WebhookCall]:
    c = webhook_calls.c
    query = select(c.id, c.body, c.attempts).where(c.due_at <= Now()).order_by(c.due_at).limit(most)
    return [WebhookCall(*row) for row in connection.execute(query)]


def claim_call(connection: Connection, call: WebhookCall, retry_seconds: float) -> bool:
    c = webhook_calls.c
    unclaimed = update(webhook_calls).where(c.id == call.id, c.attempts == call.attempts)
    return bool(
        connection.execute(
            unclaimed.values(attempts=call.attempts + 1, due_at=Now() + retry_seconds)
        ).rowcount
    )


def end_call(connection: Connection, call: WebhookCall) -> None:
    connection.execute(delete(webhook_calls).where(webhook_calls.c.id == call.id))

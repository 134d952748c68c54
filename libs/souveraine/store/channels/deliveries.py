"""The outbox as its owner sees and mends it: lists, retries, the state of each queue, and pruning."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from souveraine.domain.quiet_hours import is_quiet
from souveraine.errors import Conflict, NotFound
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.channels.channels import channels, list_channels
from souveraine.store.channels.outbox import PENDING, Delivery, Status, outbox
from souveraine.store.db.engine import Now
from souveraine.store.db.paging import Page, add_tombstone, fetch_page
from souveraine.store.db.schema import agents, select_fields

TRIED_DAYS = 3
KEPT_DAYS = 7
_DAY_SECONDS = 86_400

_ROW = outbox.c
_DELIVERIES = select_fields(outbox, Delivery)


@dataclass
class Queue:
    """What one channel, or one agent's callbacks, has not sent. `waiting` omits what quiet hours hold."""

    agent_id: str
    agent_name: str
    channel_id: str | None
    channel_kind: str | None
    waiting: int = 0
    waiting_since: float | None = None
    failed: int = 0


def list_deliveries(
    connection: Connection, agent_id: str, status: Status | None, channel_id: str | None, page: Page
) -> list[Delivery]:
    query = _DELIVERIES.where(_ROW.agent_id == agent_id)
    if status:
        query = query.where(_ROW.status == status)
    if channel_id:
        query = query.where(_ROW.channel_id == channel_id)
    return [Delivery(**row._mapping) for row in fetch_page(connection, query, outbox, _ROW.created_at, page)]


def get_delivery(connection: Connection, agent_id: str, delivery_id: str) -> Delivery:
    row = connection.execute(_DELIVERIES.where(_ROW.id == delivery_id, _ROW.agent_id == agent_id)).first()
    if row is None:
        raise NotFound(f"Delivery {delivery_id} not found")
    return Delivery(*row)


def quiet_channels(connection: Connection, agent: Agent) -> set[str]:
    """The agent's channels that are in their quiet hours now."""
    zone, now = agent.config.timezone, time.time()
    return {one.id for one in list_channels(connection, agent.id) if is_quiet(one.quiet_hours, zone, now)}


def retry(connection: Connection, agent_id: str, delivery_id: str) -> Delivery:
    """Makes it due at once. It keeps its place in the order, and the parts that were sent."""
    unsent = update(outbox).where(_ROW.id == delivery_id, _ROW.agent_id == agent_id, _ROW.status != "sent")
    changed = connection.execute(unsent.values(status="pending", status_at=Now(), due_at=0, failures=0))
    delivery = get_delivery(connection, agent_id, delivery_id)
    if not changed.rowcount:
        raise Conflict(f"Delivery {delivery_id} has been sent already.")
    return delivery


def drop(connection: Connection, agent_id: str, delivery_id: str) -> None:
    add_tombstone(connection, delivery_id, get_delivery(connection, agent_id, delivery_id).created_at)
    connection.execute(delete(outbox).where(_ROW.id == delivery_id))


def queues(connection: Connection) -> list[Queue]:
    """Every queue with rows that wait or have failed."""
    whose = (_ROW.agent_id, agents.c.name, _ROW.channel_id, channels.c.kind)
    groups = (*whose, channels.c.quiet_hours, _ROW.status, _ROW.urgent)
    query = select(*groups, func.count().label("rows"), func.min(_ROW.status_at).label("since"))
    query = query.join_from(outbox, agents).outerjoin(channels, channels.c.id == _ROW.channel_id)
    query = query.where(_ROW.status.in_(["pending", "failed"]), agents.c.transition.is_(None))
    found: dict[tuple[str, str | None], Queue] = {}
    for row in connection.execute(query.group_by(*groups).order_by(agents.c.name)).all():
        if row.status == "pending" and row.quiet_hours and not row.urgent:
            zone = get_agent(connection, row.agent_id).config.timezone
            if is_quiet(row.quiet_hours, zone, time.time()):
                continue
        fresh = Queue(row.agent_id, row.name, row.channel_id, row.kind)
        queue = found.setdefault((row.agent_id, row.channel_id), fresh)
        if row.status == "failed":
            queue.failed += row.rows
        else:
            queue.waiting += row.rows
            queue.waiting_since = min(row.since, queue.waiting_since or row.since)
    return list(found.values())


def last_error(connection: Connection, queue: Queue, status: Status) -> str | None:
    rows = (_ROW.agent_id == queue.agent_id, _ROW.channel_id == queue.channel_id, _ROW.status == status)
    query = select(_ROW.last_error).where(*rows, _ROW.last_error.is_not(None))
    error: str | None = connection.scalar(query.order_by(_ROW.number.desc()).limit(1))
    return error


def needs_pruning(connection: Connection) -> bool:
    return any(connection.scalar(select(_ROW.id).where(rows).limit(1)) for rows in (_overdue(), _spent()))


def prune(connection: Connection) -> None:
    """Gives up on the rows that have waited too long, and deletes those that ended long ago."""
    reason = f"not delivered within {TRIED_DAYS} days" + func.coalesce(": " + _ROW.last_error, "")
    given_up = {"status": "failed", "status_at": Now(), "last_error": reason}
    connection.execute(update(outbox).where(_overdue()).values(given_up))
    connection.execute(delete(outbox).where(_spent()))


def _overdue() -> ColumnElement[bool]:
    return PENDING & (_ROW.status_at < Now() - TRIED_DAYS * _DAY_SECONDS)


def _spent() -> ColumnElement[bool]:
    return _ROW.status.in_(["sent", "failed"]) & (_ROW.status_at < Now() - KEPT_DAYS * _DAY_SECONDS)

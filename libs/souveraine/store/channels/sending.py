"""What the senders of the outbox do: find the next row, and record how an attempt went."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from souveraine.domain.quiet_hours import is_quiet
from souveraine.store.agent import forgettings
from souveraine.store.agent.agents import get_agent
from souveraine.store.channels.channels import ChannelRecord, get_channel
from souveraine.store.channels.outbox import APPROVAL, PENDING, Delivery, outbox
from souveraine.store.conversation import history
from souveraine.store.db.engine import Now
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, conversations, runs, select_fields

_ROW = outbox.c
_DELIVERIES = select_fields(outbox, Delivery)
_OF_CHANNEL = _ROW.channel_id == bindparam("of_channel")
_CHANNEL_WAIT = Prepared(select(func.max(_ROW.due_at) - Now()).where(_OF_CHANNEL, PENDING))
_DUE_CALLBACK = (_ROW.channel_id.is_(None), PENDING, _ROW.due_at <= Now())
_DUE_CALLBACKS = Prepared(
    select(_ROW.id)
    .join(agents)
    .where(*_DUE_CALLBACK, agents.c.transition.is_(None), ~forgettings.holds(_ROW.agent_id))
    .order_by(_ROW.due_at, _ROW.created_at)
    .limit(bindparam("most"))
)


@dataclass(frozen=True)
class NextDelivery:
    delivery: Delivery
    chat: str
    outdated: bool
    """Whether it asks for an approval that nothing waits for any more."""


def channel_wait(connection: Connection, channel_id: str) -> float | None:
    """The seconds until the channel may send, or None with nothing queued. A row's rest holds all rows."""
    seconds: float | None = _CHANNEL_WAIT.scalar(connection, {"of_channel": channel_id})
    return seconds


def next_for_channel(connection: Connection, held: ChannelRecord) -> NextDelivery | None:
    """The row that was begun, or else the oldest that quiet hours let pass. Raises `LeaseLost`."""
    channel = get_channel(connection, held.id)
    if channel.claims != held.claims:
        raise LeaseLost
    zone, now = get_agent(connection, held.agent_id).config.timezone, connection.scalar(select(Now())) or 0
    begun = _ROW.parts_sent > 0
    query = _DELIVERIES.where(_ROW.channel_id == held.id, PENDING, ~forgettings.holds(held.agent_id))
    if is_quiet(channel.quiet_hours, zone, now):
        query = query.where(_ROW.urgent | begun)
    row = connection.execute(query.order_by(begun.desc(), _ROW.number).limit(1)).first()
    if row is None or channel.chat is None:
        return None
    delivery = Delivery(*row)
    return NextDelivery(delivery, channel.chat, _is_outdated(connection, delivery))


def due_callbacks(connection: Connection, most: int) -> list[str]:
    return [row.id for row in _DUE_CALLBACKS.all(connection, {"most": most})]


def claim_callback(connection: Connection, delivery_id: str, seconds: float) -> Delivery | None:
    """Keeps other gateways from it for `seconds`. None if one was quicker."""
    claim = update(outbox).where(_ROW.id == delivery_id, *_DUE_CALLBACK)
    if not connection.execute(claim.values(due_at=Now() + seconds, attempted_at=Now())).rowcount:
        return None
    return Delivery(*connection.execute(_DELIVERIES.where(_ROW.id == delivery_id)).one())


def record_part(connection: Connection, delivery: Delivery) -> None:
    _record(connection, delivery, parts_sent=delivery.parts_sent + 1, failures=0, last_error=None)


def record_sent(connection: Connection, delivery: Delivery) -> None:
    nothing_kept = {"text": "", "buttons": [], "message_ids": [], "failures": 0, "last_error": None}
    sent = {"status": "sent", "status_at": Now(), "parts_sent": delivery.parts_sent + 1}
    _record(connection, delivery, **sent, **nothing_kept)


def record_failure(connection: Connection, delivery: Delivery, error: str, rest: float | None) -> None:
    """It is tried again after `rest` seconds. With None it has failed, and blocks nothing."""
    after = {"status": "failed", "status_at": Now()} if rest is None else {"due_at": Now() + rest}
    # A second gateway may have sent it meanwhile.
    this = update(outbox).where(_ROW.id == delivery.id, PENDING)
    connection.execute(this.values(failures=_ROW.failures + 1, last_error=error, attempted_at=Now(), **after))


def discard(connection: Connection, delivery: Delivery) -> None:
    connection.execute(delete(outbox).where(_ROW.id == delivery.id))


def _record(connection: Connection, delivery: Delivery, **values: Any) -> None:
    connection.execute(update(outbox).where(_ROW.id == delivery.id).values(attempted_at=Now(), **values))


def _is_outdated(connection: Connection, delivery: Delivery) -> bool:
    if delivery.kind != APPROVAL or delivery.run_id is None:
        return False
    waiting = select(conversations.c.id).join(runs).where(runs.c.id == delivery.run_id)
    conversation_id = connection.scalar(waiting.where(conversations.c.waiting_until.is_not(None)))
    step = history.last_step(connection, conversation_id) if conversation_id else []
    return not step or step[0].id not in delivery.message_ids

"""The outbox: what is to reach a person's channel or a program's callback.

A row is queued in the transaction that causes it. The functions that queue return whom to wake with
`Bus.wake` once that has committed, which only saves time: the senders also poll.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    bindparam,
    select,
    update,
)

from souveraine.domain.ids import derived_id, new_id
from souveraine.domain.text import clean
from souveraine.store.agent.agents import take_numbers
from souveraine.store.channels.channels import channels
from souveraine.store.db.engine import Now, upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import belongs_to, metadata, required

MAX_PENDING = 1000
"""For each channel, and for each agent's callbacks."""
CALLBACKS = "callbacks"
"""The name that wakes the senders of callbacks."""
APPROVAL = "approval"
"""The kind of a request for approval, which is sent only while its calls wait."""

Status = Literal["pending", "sent", "failed"]

outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    # Null for a callback, whose address and body are read from its run when it is sent.
    belongs_to("channels", "channel_id", nullable=True),
    belongs_to("runs", "run_id", nullable=True),
    required("number", BigInteger),
    required("kind", Text),
    # Emptied once it has been sent.
    required("text", Text, default=""),
    required("buttons", JSON, default=list),
    # The messages that the text was taken from.
    required("message_ids", JSON, default=list),
    # Whether it passes quiet hours.
    required("urgent", Boolean),
    required("status", Text),
    required("status_at", Double),
    required("parts_sent", Integer, default=0),
    # The attempts that have failed since the last progress.
    required("failures", Integer, default=0),
    # It is not tried before then: it backs off, or a gateway is posting it.
    required("due_at", Double, default=0),
    Column("attempted_at", Double),
    Column("last_error", Text),
    required("created_at", Double),
    Index("outbox_by_agent", "agent_id", "number"),
    Index("outbox_by_channel", "channel_id", "status", "number"),
    Index("outbox_by_time", "agent_id", "created_at"),
    Index("outbox_by_run", "run_id"),
    Index("outbox_by_status", "status", "status_at"),
)
_ROW = outbox.c
PENDING = _ROW.status == "pending"
_PAIRED = Prepared(
    select(channels.c.id).where(channels.c.agent_id == bindparam("of_agent"), channels.c.chat.is_not(None))
)


@dataclass(frozen=True)
class Delivery:
    """A row of the outbox."""

    id: str
    agent_id: str
    channel_id: str | None
    run_id: str | None
    kind: str
    text: str
    buttons: list[list[str]]
    message_ids: list[str]
    urgent: bool
    status: Status
    status_at: float
    parts_sent: int
    failures: int
    due_at: float
    attempted_at: float | None
    last_error: str | None
    created_at: float


def wake_name(channel_id: str) -> str:
    """The name that wakes the channel's sender."""
    return f"outbox.{channel_id}"


def paired_channels(connection: Connection, agent_id: str) -> list[str]:
    return [row.id for row in _PAIRED.all(connection, {"of_agent": agent_id})]


def add(
    connection: Connection,
    channel_id: str,
    kind: str,
    text: str,
    *,
    buttons: Sequence[tuple[str, str]] = (),
    urgent: bool = False,
    run_id: str | None = None,
    message_ids: Sequence[str] = (),
    key: str = "",
) -> list[str]:
    """Queues Markdown for one channel, unless that was removed. Quiet hours hold it unless it is `urgent`.

    `buttons` are labels with their values. A text with a `key` that the outbox already has is left out.
    """
    agent_id = connection.scalar(select(channels.c.agent_id).where(channels.c.id == channel_id))
    if agent_id is None:
        return []
    _insert(
        connection,
        agent_id,
        channel_id,
        id=derived_id("delivery", channel_id, key) if key else new_id("delivery"),
        run_id=run_id,
        kind=kind,
        text=clean(text),
        buttons=list(buttons),
        message_ids=list(message_ids),
        urgent=urgent,
    )
    return [wake_name(channel_id)]


def tell_person(
    connection: Connection,
    agent_id: str,
    kind: str,
    text: str,
    *,
    at_set_time: bool = False,
    key: str = "",
    skipping: Collection[str | None] = (),
) -> list[str]:
    """Queues for each of the agent's paired channels. Quiet hours hold it unless the person set its time."""
    return [
        name
        for channel_id in paired_channels(connection, agent_id)
        if channel_id not in skipping
        for name in add(connection, channel_id, kind, text, urgent=at_set_time, key=key)
    ]


def add_callback(connection: Connection, agent_id: str, run_id: str) -> list[str]:
    _insert(connection, agent_id, None, id=new_id("delivery"), run_id=run_id, kind="callback", urgent=True)
    return [CALLBACKS]


def fail_pending(connection: Connection, channel_id: str, reason: str) -> None:
    _fail(connection, (_ROW.channel_id == channel_id) & PENDING, reason)


def _fail(connection: Connection, rows: ColumnElement[bool], reason: str) -> None:
    connection.execute(update(outbox).where(rows).values(status="failed", status_at=Now(), last_error=reason))


def _insert(connection: Connection, agent_id: str, channel_id: str | None, **values: Any) -> None:
    """Past the cap, the oldest row fails to make room. What the person asked for is the last to go."""
    number = take_numbers(connection, agent_id, 1)
    whose = {"agent_id": agent_id, "channel_id": channel_id, "number": number}
    state = {"status": "pending", "status_at": Now(), "created_at": time.time()}
    connection.execute(upsert(connection, outbox).values(values | whose | state).on_conflict_do_nothing())
    queue = select(_ROW.id).where(_ROW.agent_id == agent_id, _ROW.channel_id == channel_id, PENDING)
    excess = queue.order_by(_ROW.urgent.desc(), _ROW.number.desc()).offset(MAX_PENDING)
    if ids := connection.scalars(excess).all():
        _fail(connection, _ROW.id.in_(ids), f"more than {MAX_PENDING} deliveries were waiting")

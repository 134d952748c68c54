"""What paired people have sent through channels. A row outlives its text, so that a repeat is recognised."""

import time
from dataclasses import dataclass, field

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Index,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from souveraine.store.db.schema import belongs_to, metadata, partial_index, required, select_fields

KEPT_SECONDS = 3 * 24 * 3600
"""Longer than a service repeats a message, and shorter than the week after which Telegram reuses ids."""

channel_inbox = Table(
    "channel_inbox",
    metadata,
    belongs_to("channels", "channel_id", primary_key=True),
    # The service's own id for the message.
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    required("number", BigInteger),
    required("text", Text),
    required("image", Text),
    required("file", Text, server_default=""),
    required("file_name", Text, server_default=""),
    required("button", Text),
    required("unreadable", Text),
    required("received_at", Double),
    Column("taken_at", Double),
    Index("channel_inbox_by_agent", "agent_id"),
    partial_index("channel_inbox_waiting", "channel_id", "number", where="taken_at IS NULL"),
)
_ROW = channel_inbox.c


@dataclass(frozen=True)
class InboxMessage:
    channel_id: str
    id: str
    agent_id: str
    text: str = ""
    image: str = ""
    button: str = ""
    unreadable: str = ""
    received_at: float = field(default_factory=time.time)
    file: str = ""
    file_name: str = ""


def add(connection: Connection, message: InboxMessage) -> bool:
    """Puts a message behind those that wait, unless it is a repeat. The caller has locked the channel."""
    if connection.scalar(select(_ROW.id).where(_ROW.channel_id == message.channel_id, _ROW.id == message.id)):
        return False
    last = select(func.max(_ROW.number)).where(_ROW.channel_id == message.channel_id, _ROW.taken_at.is_(None))
    connection.execute(
        insert(channel_inbox).values(**vars(message), number=(connection.scalar(last) or 0) + 1)
    )
    return True


def waiting(connection: Connection, channel_id: str) -> list[InboxMessage]:
    query = select_fields(channel_inbox, InboxMessage).where(
        _ROW.channel_id == channel_id, _ROW.taken_at.is_(None)
    )
    return [InboxMessage(*row) for row in connection.execute(query.order_by(_ROW.number))]


def count_waiting(connection: Connection, channel_id: str) -> int:
    query = select(func.count()).where(_ROW.channel_id == channel_id, _ROW.taken_at.is_(None))
    return connection.execute(query).scalar_one()


def take(connection: Connection, message: InboxMessage) -> InboxMessage | None:
    """Marks a message as dealt with. Returns it as it was stored just now, or None if it was taken before."""
    this = (_ROW.channel_id == message.channel_id, _ROW.id == message.id, _ROW.taken_at.is_(None))
    if (row := connection.execute(select_fields(channel_inbox, InboxMessage).where(*this)).first()) is None:
        return None
    emptied = dict.fromkeys(("text", "image", "file", "file_name", "button", "unreadable"), "")
    connection.execute(update(channel_inbox).where(*this).values(**emptied, taken_at=time.time()))
    return InboxMessage(*row)


def prune(connection: Connection, channel_id: str) -> None:
    old = _ROW.taken_at < time.time() - KEPT_SECONDS
    connection.execute(delete(channel_inbox).where(_ROW.channel_id == channel_id, old))

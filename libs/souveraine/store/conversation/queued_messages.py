"""Messages that wait until their conversation is free. One leaves the queue as its run is stored."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Double,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from souveraine.store.agent.agents import take_numbers
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, conversations, metadata, required, runs

queued_messages = Table(
    "queued_messages",
    metadata,
    belongs_to("conversations", "conversation_id", primary_key=True),
    # The client's own id for the message.
    Column("id", Text, primary_key=True),
    required("number", BigInteger),
    required("inputs", JSON),
    required("request", JSON),
    required("created_at", Double),
    # Why its run could not start. It then stays until a client removes it or sends it again.
    Column("refusal", Text),
)
_ROW = queued_messages.c
_QUEUE = Prepared(
    select(queued_messages).where(_ROW.conversation_id == bindparam("wanted")).order_by(_ROW.number)
)
_BUSY = exists().where(runs.c.conversation_id == _ROW.conversation_id, runs.c.completed_at.is_(None))
_FREE = Prepared(
    select(_ROW.conversation_id)
    .join_from(queued_messages, conversations)
    .join(agents)
    .distinct()
    .where(
        _ROW.refusal.is_(None), conversations.c.waiting_until.is_(None), agents.c.transition.is_(None), ~_BUSY
    )
)


@dataclass(frozen=True)
class QueuedMessage:
    conversation_id: str
    id: str
    inputs: list[dict[str, Any]]
    request: dict[str, Any]
    created_at: float
    number: int = 0
    refusal: str | None = None


def queue_of(connection: Connection, conversation_id: str) -> list[QueuedMessage]:
    return [QueuedMessage(**row._asdict()) for row in _QUEUE.all(connection, {"wanted": conversation_id})]


# Each change takes one of the agent's numbers, which is what its watchers look at.


def add(connection: Connection, agent_id: str, message: QueuedMessage) -> None:
    number = take_numbers(connection, agent_id, 1)
    connection.execute(insert(queued_messages), vars(message) | {"number": number})


def remove(connection: Connection, agent_id: str, conversation_id: str, message_id: str) -> bool:
    take_numbers(connection, agent_id, 1)
    this = (_ROW.conversation_id == conversation_id, _ROW.id == message_id)
    return bool(connection.execute(delete(queued_messages).where(*this)).rowcount)


def refuse(connection: Connection, agent_id: str, message: QueuedMessage, refusal: str) -> None:
    take_numbers(connection, agent_id, 1)
    this = (_ROW.conversation_id == message.conversation_id, _ROW.id == message.id)
    connection.execute(update(queued_messages).where(*this).values(refusal=refusal))


def free_conversations(connection: Connection) -> list[str]:
    """Those whose next message can start now."""
    return [row.conversation_id for row in _FREE.all(connection, {})]

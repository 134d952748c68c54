"""The person's imported messages from which no facts have been drawn yet, and the order to draw them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import BigInteger, Connection, Double, Index, Integer, Table, delete, func, insert, select

from souveraine.domain.imports.learning import MOST_MESSAGES, shown_tokens
from souveraine.domain.messages import tokens_of
from souveraine.domain.passes import LEARNING
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import take_numbers
from souveraine.store.conversation import history
from souveraine.store.db import schema
from souveraine.store.db.schema import belongs_to, metadata, required
from souveraine.store.imports import marks
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message

unlearned_messages = Table(
    "unlearned_messages",
    metadata,
    belongs_to("messages", "message_id", primary_key=True),
    belongs_to("agents", "agent_id"),
    required("number", BigInteger),
    required("said_at", Double),
    required("tokens", Integer),
    Index("unlearned_in_order", "agent_id", "said_at", "number", "tokens"),
)
_ROW = unlearned_messages.c


@dataclass(frozen=True)
class Order:
    """What a person has agreed to pay for. A later import is not part of it."""

    before_number: int = 0
    messages: int = 0


def add(connection: Connection, agent_id: str, said: Sequence[Message]) -> None:
    rows = [
        {
            "message_id": message.id,
            "agent_id": agent_id,
            "number": message.number,
            "said_at": message.created_at,
            "tokens": shown_tokens(tokens_of(message)),
        }
        for message in said
    ]
    if rows:
        connection.execute(insert(unlearned_messages), rows)


def ids_in(connection: Connection, conversation_id: str) -> list[str]:
    row = schema.messages.c
    query = select(row.id).join(unlearned_messages).where(row.conversation_id == conversation_id)
    return list(connection.scalars(query.order_by(row.number)))


def size(connection: Connection, agent_id: str, before: int = history.NO_END) -> tuple[int, int]:
    """How many messages there are, and the tokens that they take in questions."""
    query = select(func.count(), func.sum(_ROW.tokens)).where(_ROW.agent_id == agent_id, _ROW.number < before)
    count, tokens = connection.execute(query).one()
    return count, tokens or 0


def get_order(connection: Connection, agent_id: str) -> Order:
    return Order(**marks.get_mark(connection, agent_id, marks.LEARNING) or {})


def place_order(connection: Connection, agent_id: str, messages: int) -> list[str]:
    """Returns the passes to wake."""
    marks.set_mark(
        connection, agent_id, marks.LEARNING, asdict(Order(take_numbers(connection, agent_id, 1), messages))
    )
    return tasks.queue(connection, agent_id, "", [LEARNING.name])


def cancel_order(connection: Connection, agent_id: str) -> None:
    marks.set_mark(connection, agent_id, marks.LEARNING, {})


def oldest(connection: Connection, agent_id: str, tokens: int) -> list[tuple[Message | None, Message]]:
    """The next messages of the order, at least one, each after the reply that it follows."""
    query = select(_ROW.message_id, _ROW.tokens).where(
        _ROW.agent_id == agent_id, _ROW.number < get_order(connection, agent_id).before_number
    )
    found: list[tuple[Message | None, Message]] = []
    for message_id, cost in connection.execute(
        query.order_by(_ROW.said_at, _ROW.number).limit(MOST_MESSAGES)
    ).all():
        if (tokens := tokens - cost) < 0 and found:
            break
        message = history.get_message(connection, message_id)
        # A task takes a number between two batches.
        before = history.between(connection, message.conversation_id, message.number - 2, message.number - 1)[
            -1:
        ]
        found.append(
            (next((m for m in before if m.role == ROLE_ASSISTANT and not m.left_out), None), message)
        )
    return found


def remove(connection: Connection, message_ids: Sequence[str]) -> None:
    connection.execute(delete(unlearned_messages).where(_ROW.message_id.in_(message_ids)))

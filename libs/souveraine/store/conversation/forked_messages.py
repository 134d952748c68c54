"""Finds the copies that forks hold of a conversation's messages. A copy keeps its original's time."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from souveraine.store.db.schema import conversations, messages
from souveraine.v1.messages_pb2 import Message


def message_times(connection: Connection, conversation_id: str) -> list[float]:
    """The times of a conversation's messages, by which `copies` finds them once it is deleted."""
    bodies = connection.scalars(select(messages.c.body).where(messages.c.conversation_id == conversation_id))
    return sorted({Message.FromString(body).created_at for body in bodies})


def copies(connection: Connection, agent_id: str, times: Collection[float], before: int) -> list[Message]:
    """The agent's messages of those times that no run made, oldest first, up to the number `before`."""
    wanted = set(times)
    query = select(messages.c.body).join(conversations, conversations.c.id == messages.c.conversation_id)
    query = query.where(conversations.c.agent_id == agent_id, messages.c.number < before)
    bodies = connection.scalars(query) if wanted else ()
    found = (m for m in map(Message.FromString, bodies) if m.created_at in wanted and not m.run_id)
    return sorted(found, key=lambda message: message.number)

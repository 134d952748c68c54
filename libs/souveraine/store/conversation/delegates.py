"""Finds the hidden conversations in which delegates worked, which go when their parent's messages go."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from souveraine.domain.agent_messages import DELEGATE, delegate_conversation_id
from souveraine.store.db.schema import conversations, messages
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message


def started_by(replies: Iterable[Message]) -> list[str]:
    """The ids of the conversations, whether or not they exist."""
    calls = ((reply, call) for reply in replies for call in reply.tool_calls if call.name == DELEGATE)
    return [delegate_conversation_id(f"{reply.id}/{call.id}") for reply, call in calls]


def started_in(connection: Connection, agent_id: str, conversation_id: str) -> list[str]:
    c, m = conversations.c, messages.c
    if not (hidden := set(connection.scalars(select(c.id).where(c.agent_id == agent_id, c.hidden)))):
        return []
    replies = select(m.body).where(m.conversation_id == conversation_id, m.role == ROLE_ASSISTANT)
    return [
        each for each in started_by(map(Message.FromString, connection.scalars(replies))) if each in hidden
    ]

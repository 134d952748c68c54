"""Counts messages towards an agent's next reflection, and reads the messages that it covers."""

from sqlalchemy import Connection, Integer, Table, bindparam, func, insert, select, update

from souveraine.store.conversation.runs import Run
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import belongs_to, conversations, messages, metadata, required
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER, Message

reflection_counts = Table(
    "reflection_counts",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    # Messages from the user since a reflection last fell due.
    required("heard", Integer),
)

_USER_MESSAGES_IN_RUN = select(func.count()).where(
    messages.c.conversation_id == bindparam("of_conversation"),
    messages.c.number.between(bindparam("first"), bindparam("last")),
    messages.c.role == ROLE_USER,
)
_SET = update(reflection_counts).where(reflection_counts.c.agent_id == bindparam("of_agent"))
_ADD = Prepared(
    _SET.values(heard=reflection_counts.c.heard + _USER_MESSAGES_IN_RUN.scalar_subquery()).returning(
        reflection_counts.c.heard
    )
)


def count_run(connection: Connection, run: Run, interval: int | None) -> bool:
    """Counts the user's messages in a run that ends. Returns whether a reflection falls due."""
    if run.request.is_unprompted:
        return False
    span = {"of_conversation": run.conversation_id, "first": run.first_number, "last": run.first_output - 1}
    heard = _ADD.scalar(connection, span | {"of_agent": run.agent_id})
    if heard is None:
        heard = connection.scalar(_USER_MESSAGES_IN_RUN, span) or 0
        connection.execute(insert(reflection_counts), {"agent_id": run.agent_id, "heard": heard})
    if interval is None or heard < interval:
        return False
    connection.execute(_SET, {"of_agent": run.agent_id, "heard": 0})
    return True


def messages_between(
    connection: Connection, agent_id: str, after: int, through: int, most: int
) -> list[Message]:
    """The newest user and agent messages of all conversations, oldest first, without imported ones.

    Conversations with isolated blocks are left out, since every prompt shows a reflection.
    """
    m = messages.c
    query = (
        select(m.body)
        .join_from(messages, conversations)
        .where(conversations.c.agent_id == agent_id, m.number > after, m.number <= through)
        .where(m.role.in_([ROLE_USER, ROLE_ASSISTANT]), conversations.c.isolated_blocks.is_(None))
    )
    newest = map(Message.FromString, connection.scalars(query.order_by(m.number.desc()).limit(most)))
    return [message for message in newest if message.run_id and not message.left_out][::-1]

"""Forks: new conversations that begin with a copy of another's context, which the journal already holds."""

import time

from sqlalchemy import Connection, select

from souveraine.domain.blocks import isolated_path
from souveraine.domain.ids import new_id
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import (
    Conversation,
    create_conversation,
    get_conversation,
    update_conversation,
)
from souveraine.store.db.schema import messages
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY, Message

MAX_COPIED = 2000


def fork(
    connection: Connection,
    source: Conversation,
    through: int | None = None,
    *,
    hidden: bool = False,
    fork_id: str = "",
) -> Conversation:
    """Copies the context up to the number `through`, or all of it. The source stays as it is.

    The caller first copies the source's isolated blocks, for the `fork_id` that it gives.
    """
    fork_id = fork_id or new_id("conv")
    lock_agent(connection, source.agent_id)
    source = get_conversation(connection, source.id)
    copies = _context(connection, source, history.NO_END if through is None else through)
    for message in copies:
        message.id = new_id("message")
        for field in ("run_id", "otid", "usage"):
            message.ClearField(field)
    made = Conversation(
        fork_id,
        source.agent_id,
        hidden=hidden,
        title=source.title,
        description=source.description,
        model_options=source.model_options,
        last_message_at=time.time() if copies else None,
        isolated_blocks={label: isolated_path(fork_id, label) for label in source.isolated_blocks},
    )
    create_conversation(connection, made)
    history.append(connection, made.agent_id, made.id, copies)
    if copies and copies[0].role == ROLE_SUMMARY:
        update_conversation(connection, made.id, summary_message_id=copies[0].id)
    return get_conversation(connection, made.id)


def _context(connection: Connection, source: Conversation, through: int) -> list[Message]:
    m = messages.c
    query = select(m.body).where(m.conversation_id == source.id, m.role.not_in([ROLE_SUMMARY, ROLE_APPROVAL]))
    later = query.where(m.number > through, m.in_context.is_(None)).limit(100)
    evicted = map(Message.FromString, connection.scalars(later).all())
    summary = []
    # A summary that tells of what came later would leak it, so the messages themselves are taken instead.
    if all(map(history.is_broken_reply, evicted)):
        query = query.where(m.in_context.is_not(None))
        summary = [history.get_message(connection, one) for one in filter(None, [source.summary_message_id])]
    query = query.where(m.number <= through)
    newest = connection.scalars(query.order_by(m.number.desc()).limit(MAX_COPIED)).all()
    kept = map(Message.FromString, reversed(newest))
    return [*summary, *(message for message in kept if not history.is_broken_reply(message))]

"""Adds what is new in an imported conversation. Ids follow from the export's, so a repeat finds them."""

from contextlib import suppress

from sqlalchemy import Connection, select, update

from souveraine.domain.imports.items import Chat, Report, Said, Skip
from souveraine.domain.imports.lineage import Lineage
from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, NotFound
from souveraine.store.agent import tasks
from souveraine.store.conversation import conversations, forgotten_messages, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.schema import messages
from souveraine.store.imports import marks, unlearned
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_ASSISTANT, ROLE_USER, Message, Part

_DISTINCT_BYTES = 24
"""A text this long that equals a forgotten message is a copy of it, as in a branched conversation."""
_AT_ONCE = 500
_ROW = messages.c


def add_chat(connection: Connection, agent_id: str, chat: Chat, report: Report) -> None:
    """Raises `Conflict` while a turn is under way in the conversation."""
    lineage = marks.lineage(connection, agent_id)
    key, conversation_id = lineage.chat_key(chat.id), lineage.conversation_id(chat.id)
    changed_at, conversation = marks.get_mark(connection, agent_id, key), None
    with suppress(NotFound):
        conversation = conversations.get_conversation(connection, conversation_id)
    if changed_at is not None and conversation is None:
        if chat.first:
            report.skip(Skip(reason="conversations that were deleted here"))
        return
    offered = {lineage.message_id(chat.id, said.id): said for said in chat.messages}
    known = _stored(connection, list(offered)) if conversation else set()
    report.known.messages += len(known)
    report.known.conversations += bool(conversation and chat.first)
    new = {message_id: said for message_id, said in offered.items() if message_id not in known}
    if chat.changed_at < (changed_at or 0):
        if new:
            report.skip(Skip(reason="messages that a newer export has replaced", count=len(new)))
        return
    marks.set_mark(connection, agent_id, key, chat.changed_at)
    if conversation is None:
        conversation = _create(connection, agent_id, conversation_id, chat)
        report.added.conversations += 1
    elif new or chat.changed_at != changed_at:
        if runs.active_run(connection, conversation_id) or conversation.waiting_until is not None:
            raise Conflict("a turn is under way in one of its conversations")
        _follow_branch(connection, [lineage.message_id(chat.id, each) for each in chat.abandoned], known)
    _append(connection, conversation, new, report, lineage)


def _stored(connection: Connection, ids: list[str]) -> set[str]:
    some = (ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE))
    return {found for each in some for found in connection.scalars(select(_ROW.id).where(_ROW.id.in_(each)))}


def _create(connection: Connection, agent_id: str, conversation_id: str, chat: Chat) -> Conversation:
    conversation = Conversation(
        conversation_id,
        agent_id,
        title=chat.title or None,
        created_at=chat.created_at,
        updated_at=chat.changed_at,
        archived_at=chat.changed_at if chat.archived else None,
    )
    conversations.create_conversation(connection, conversation)
    return conversation


def _follow_branch(connection: Connection, abandoned: list[str], on_branch: set[str]) -> None:
    """Withdraws a branch that the person has since left, and restores one that they went back to."""
    left = _stored(connection, abandoned)
    history.leave_out(
        connection, [history.get_message(connection, each) for each in left], LEFT_OUT_WITHDRAWN
    )
    for message_id, why in history.left_out_among(connection, list(on_branch)).items():
        if why == LEFT_OUT_WITHDRAWN:
            (message := history.get_message(connection, message_id)).ClearField("left_out")
            history.update_message(connection, message)
            connection.execute(update(messages).where(_ROW.id == message_id).values(in_context=1))


def _append(
    connection: Connection, conversation: Conversation, new: dict[str, Said], report: Report, lineage: Lineage
) -> None:
    agent_id = conversation.agent_id
    distinct = [said.text for said in new.values() if len(said.text.encode()) >= _DISTINCT_BYTES]
    forgotten = forgotten_messages.known_texts(connection, agent_id, distinct, lineage.agent_ids[:-1])
    added = [
        Message(
            id=message_id,
            role=ROLE_USER if said.role == "user" else ROLE_ASSISTANT,
            content=[Part(text=said.text)],
            created_at=said.at,
        )
        for message_id, said in new.items()
        if said.text not in forgotten
    ]
    if len(added) < len(new):
        report.skip(Skip(reason="messages that were forgotten here", count=len(new) - len(added)))
    if not added:
        return
    first = history.append(connection, agent_id, conversation.id, added)
    newest = max(conversation.last_message_at or 0, *(message.created_at for message in added))
    conversations.update_conversation(
        connection, conversation.id, last_message_at=newest, updated_at=max(newest, conversation.updated_at)
    )
    tasks.queue(connection, agent_id, conversation.id, [JOURNAL.name], first)
    unlearned.add(connection, agent_id, [message for message in added if message.role == ROLE_USER])
    report.added.messages += len(added)

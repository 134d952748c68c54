"""The messages of conversations. They are only ever added; compaction changes which are in the context."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from souveraine.domain.messages import FRAMING_TOKENS, tokens_of
from souveraine.errors import NotFound
from souveraine.store.agent.agents import take_numbers
from souveraine.store.conversation import exposure
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import conversations, messages
from souveraine.store.documents import attachments
from souveraine.v1.messages_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_USER,
    LeftOut,
    Message,
    Role,
)

NO_END = 2**62
"""Higher than any message's number."""

_IN_CONVERSATION = messages.c.conversation_id == bindparam("conversation_id")
_IN_CONTEXT = messages.c.in_context.is_not(None)
_INSERT = Prepared(insert(messages))
_REVISE = Prepared(update(messages).where(messages.c.id == bindparam("message_id")))
_BY_ID = select(messages.c.body).where(messages.c.id == bindparam("message_id"))
_BY_OTID = Prepared(select(messages.c.body).where(_IN_CONVERSATION, messages.c.otid == bindparam("wanted")))
_BETWEEN = Prepared(
    select(messages.c.body)
    .where(_IN_CONVERSATION, messages.c.number.between(bindparam("first"), bindparam("last")))
    .order_by(messages.c.number)
)
_NEWEST_IN_CONTEXT = Prepared(
    select(messages.c.body, messages.c.tokens)
    .where(_IN_CONVERSATION, _IN_CONTEXT)
    .order_by(messages.c.number.desc())
    .limit(bindparam("most"))
)
_CONTEXT_IDS = Prepared(
    select(messages.c.id)
    .where(_IN_CONVERSATION, _IN_CONTEXT)
    .order_by(messages.c.number.desc())
    .limit(bindparam("most"))
)
_SUMMARY = Prepared(
    select(messages.c.body)
    .join_from(conversations, messages, messages.c.id == conversations.c.summary_message_id)
    .where(conversations.c.id == bindparam("conversation_id"))
)
_IDS_AT_ONCE = 500
_BYTES_AT_ONCE = 512 << 10


@dataclass(frozen=True)
class ContextSize:
    """The size of a conversation's context, with its summary."""

    messages: int
    tokens: int


def append(connection: Connection, agent_id: str, conversation_id: str, new: Sequence[Message]) -> int:
    """Numbers and stores the messages. Returns the first number."""
    first = take_numbers(connection, agent_id, len(new))
    add_numbered(connection, agent_id, conversation_id, new, first)
    return first


def add_numbered(
    connection: Connection, agent_id: str, conversation_id: str, new: Sequence[Message], first: int
) -> None:
    """Stores the messages under numbers that the caller has taken."""
    rows = []
    for number, message in enumerate(new, first):
        message.number, message.conversation_id = number, conversation_id
        # A summary enters prompts through its conversation's row.
        left_out = message.role == ROLE_SUMMARY or is_broken_reply(message) or message.left_out
        rows.append(
            {
                "id": message.id,
                "conversation_id": conversation_id,
                "number": number,
                "role": message.role,
                "otid": message.otid or None,
                "in_context": None if left_out else 1,
                "tokens": tokens_of(message),
                "body": message.SerializeToString(),
                "stored_at": time.time(),
            }
        )
    _INSERT.run_each(connection, rows)
    attachments.link(connection, agent_id, new)
    exposure.record_messages(connection, agent_id, new)


def in_pieces(many: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Splits messages into pieces that keep one transaction, and one task of the journal, short."""
    start = size = 0
    for end, message in enumerate(many, 1):
        size += message.ByteSize()
        if size >= _BYTES_AT_ONCE or end - start == _IDS_AT_ONCE or end == len(many):
            yield many[start:end]
            start, size = end, 0


def remove_some(connection: Connection, which: ColumnElement[bool]) -> bool:
    """Deletes as many of these messages as keep a transaction short. Returns whether there were any."""
    some = select(messages.c.id).where(which).limit(_IDS_AT_ONCE)
    return bool(connection.execute(delete(messages).where(messages.c.id.in_(some))).rowcount)


def remove_some_of_agent(connection: Connection, agent_id: str) -> bool:
    own = select(conversations.c.id).where(conversations.c.agent_id == agent_id)
    return remove_some(connection, messages.c.conversation_id.in_(own))


def is_broken_reply(message: Message) -> bool:
    return message.role == ROLE_ASSISTANT and message.failed


def update_message(connection: Connection, message: Message) -> None:
    """Saves a change to what is kept beside a message, such as its context note or its shortened form."""
    values = {"tokens": tokens_of(message), "body": message.SerializeToString()}
    _REVISE.run(connection, {"message_id": message.id, "otid": message.otid or None, **values})


def find_message(connection: Connection, message_id: str) -> Message | None:
    body = connection.scalar(_BY_ID, {"message_id": message_id})
    return None if body is None else Message.FromString(body)


def get_message(connection: Connection, message_id: str) -> Message:
    if (message := find_message(connection, message_id)) is None:
        raise NotFound(f"Message {message_id} not found")
    return message


def find_by_otid(connection: Connection, conversation_id: str, otid: str) -> Message | None:
    body = _BY_OTID.scalar(connection, {"conversation_id": conversation_id, "wanted": otid})
    return None if body is None else Message.FromString(body)


def between(
    connection: Connection, conversation_id: str, first: int, last: int | None = None
) -> list[Message]:
    span = {"conversation_id": conversation_id, "first": first, "last": NO_END if last is None else last}
    return [Message.FromString(row.body) for row in _BETWEEN.all(connection, span)]


def last_step(connection: Connection, conversation_id: str) -> list[Message]:
    """The newest reply in the context and all that follows it. Empty when there is none."""
    query = select(messages.c.number).where(_IN_CONVERSATION, _IN_CONTEXT, messages.c.role == ROLE_ASSISTANT)
    first = connection.scalar(
        query.order_by(messages.c.number.desc()).limit(1), {"conversation_id": conversation_id}
    )
    return [] if first is None else between(connection, conversation_id, first)


def recent_context(connection: Connection, conversation: Conversation, tokens: int) -> list[Message]:
    return [Message.FromString(body) for body in recent_bodies(connection, conversation.id, tokens)]


def recent_bodies(connection: Connection, conversation_id: str, tokens: int) -> list[bytes]:
    """The summary, then the newest exchanges in the context, until they hold more than `tokens`. Encoded.

    So a turn costs the same however long the conversation is. One huge message counts as a quarter of
    `tokens`, since a prompt would clip it rather than lose all that came before.
    """
    found, total, largest = [], 0, tokens // 4
    span = {"conversation_id": conversation_id, "most": tokens // FRAMING_TOKENS + 1000}
    with closing(_NEWEST_IN_CONTEXT.stream(connection, span)) as rows:
        for body, cost in rows:
            found.append(body)
            total += cost if cost < largest else largest
            if total > tokens and _opens_exchange(body, newest=found[0]):
                break
    return [*_summary_body(connection, conversation_id), *reversed(found)]


def _opens_exchange(body: bytes, newest: bytes) -> bool:
    message = Message.FromString(body)
    # A system message may open an exchange, but the newest run's may also follow its user's words.
    if message.role == ROLE_SYSTEM:
        return message.run_id != Message.FromString(newest).run_id
    return message.role == ROLE_USER


def _summary_body(connection: Connection, conversation_id: str) -> list[bytes]:
    """Reads the current summary, since a compaction may have replaced it after the conversation was read."""
    return [row.body for row in _SUMMARY.all(connection, {"conversation_id": conversation_id})]


def _summary(connection: Connection, conversation_id: str) -> list[Message]:
    return [Message.FromString(body) for body in _summary_body(connection, conversation_id)]


def oldest_context(connection: Connection, conversation: Conversation, most: int) -> list[Message]:
    """The summary, then the oldest messages in the context."""
    query = select(messages.c.body).where(_IN_CONVERSATION, _IN_CONTEXT).order_by(messages.c.number)
    bodies = connection.scalars(query.limit(most), {"conversation_id": conversation.id}).all()
    return [*_summary(connection, conversation.id), *map(Message.FromString, bodies)]


def context_size(connection: Connection, conversation_id: str) -> ContextSize:
    query = select(func.count(), func.sum(messages.c.tokens)).where(_IN_CONVERSATION, _IN_CONTEXT)
    count, tokens = connection.execute(query, {"conversation_id": conversation_id}).one()
    summary = _summary(connection, conversation_id)
    return ContextSize(count + len(summary), (tokens or 0) + sum(map(tokens_of, summary)))


def count_messages(connection: Connection, conversation_id: str) -> int:
    query = select(func.count()).where(_IN_CONVERSATION)
    return connection.scalar(query, {"conversation_id": conversation_id}) or 0


def all_in_context(connection: Connection, ids: Sequence[str]) -> bool:
    counts = (select(func.count()).where(messages.c.id.in_(some), _IN_CONTEXT) for some in _batches(ids))
    return sum(connection.scalar(count) or 0 for count in counts) == len(ids)


def take_out_of_context(connection: Connection, ids: Sequence[str]) -> None:
    for some in _batches(ids):
        connection.execute(update(messages).where(messages.c.id.in_(some)).values(in_context=None))


def empty_context(connection: Connection, conversation_id: str, before: int = NO_END) -> None:
    held = update(messages).where(messages.c.conversation_id == conversation_id, _IN_CONTEXT)
    connection.execute(held.where(messages.c.number < before).values(in_context=None))


def leave_out(connection: Connection, left: Sequence[Message], why: LeftOut.ValueType) -> None:
    """Keeps the messages in the history, and out of every prompt."""
    for message in left:
        message.left_out = why
        update_message(connection, message)
    take_out_of_context(connection, [message.id for message in left])


def left_out_among(connection: Connection, ids: Sequence[str]) -> dict[str, LeftOut.ValueType]:
    queries = (select(messages.c.body).where(messages.c.id.in_(some), ~_IN_CONTEXT) for some in _batches(ids))
    found = (Message.FromString(body) for query in queries for body in connection.scalars(query))
    return {message.id: message.left_out for message in found if message.left_out}


def conversations_of(connection: Connection, agent_id: str, ids: Sequence[str]) -> dict[str, str]:
    """The conversation of each of these messages that is the agent's."""
    own = select(messages.c.id, messages.c.conversation_id).join(conversations)
    own = own.where(conversations.c.agent_id == agent_id)
    queries = (own.where(messages.c.id.in_(some)) for some in _batches(ids))
    return {message_id: place for query in queries for message_id, place in connection.execute(query)}


def replied_to(connection: Connection, reply_ids: Sequence[str]) -> dict[str, str]:
    """For each reply, the id of the user's last message before it."""
    asked = messages.alias().c
    before = select(asked.id).where(
        asked.conversation_id == messages.c.conversation_id,
        asked.number < messages.c.number,
        asked.role == ROLE_USER,
    )
    pairs = select(messages.c.id, before.order_by(asked.number.desc()).limit(1).scalar_subquery())
    rows = (
        row
        for some in _batches(reply_ids)
        for row in connection.execute(pairs.where(messages.c.id.in_(some)))
    )
    return {reply_id: asked_id for reply_id, asked_id in rows if asked_id}


def imported_in_context(
    connection: Connection, conversation_id: str, after: int, before: int, most: int
) -> tuple[list[str], int | None]:
    """Among the next `most` messages, the ids of those that no run made, and the last number looked at."""
    query = select(messages.c.body).where(_IN_CONVERSATION, _IN_CONTEXT).order_by(messages.c.number)
    query = query.where(messages.c.number > after, messages.c.number < before).limit(most)
    page = [
        Message.FromString(body) for body in connection.scalars(query, {"conversation_id": conversation_id})
    ]
    return [message.id for message in page if not message.run_id], page[-1].number if page else None


def _batches(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE)]


def context_ids(connection: Connection, conversation: Conversation, most: int) -> list[str]:
    newest = [
        row.id for row in _CONTEXT_IDS.all(connection, {"conversation_id": conversation.id, "most": most})
    ]
    return [*filter(None, [conversation.summary_message_id]), *reversed(newest)]


def list_messages(
    connection: Connection, conversation_id: str, roles: Collection[Role.ValueType] | None, page: Page
) -> list[Message]:
    query = select(messages.c.body).where(messages.c.conversation_id == conversation_id)
    if roles is not None:
        query = query.where(messages.c.role.in_(roles))
    rows = fetch_page(connection, query, messages, messages.c.number, page)
    return [Message.FromString(row.body) for row in rows]

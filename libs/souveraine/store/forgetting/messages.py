"""Finds and rewrites the messages that a forgetting concerns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select, update

from souveraine.domain.frame_outline import blur_outline
from souveraine.domain.messages import exchange_starts, text_of
from souveraine.domain.scrubber import Scrubber, drop_sealed_state
from souveraine.domain.text import one_line
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import delegates, forgotten_messages, history
from souveraine.store.db.schema import conversations, messages
from souveraine.store.documents import attachments
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_USER, Message

_PAGE = 200
_ROW = messages.c


@dataclass
class Affected:
    """The messages that a scrubber would change."""

    ids: list[str] = field(default_factory=list)
    sealed_ids: list[str] = field(default_factory=list)
    """The later replies of their conversations, whose encrypted reasoning may hold the text too."""
    run_ids: set[str] = field(default_factory=set)
    conversation_ids: set[str] = field(default_factory=set)


def own_messages(connection: Connection, agent_id: str, message_ids: Collection[str]) -> list[Message]:
    """Those of the messages that exist and are the agent's."""
    own = set(_conversation_ids(connection, agent_id))
    found = (history.find_message(connection, each) for each in message_ids)
    return [message for message in found if message is not None and message.conversation_id in own]


def with_replies(connection: Connection, agent_id: str, named: Sequence[Message]) -> list[Message]:
    """The messages, what follows each in its exchange, its delegates' work, and the copies in forks."""
    found = {message.id: message for message in named}
    for message in named:
        if message.role != ROLE_SUMMARY:
            found |= {each.id: each for each in _rest_of_exchange(connection, message, found)}
    replies = list(found.values())
    while replies := [m for each in delegates.started_by(replies) for m in of_conversation(connection, each)]:
        found |= {message.id: message for message in replies}
    likenesses = {_likeness(message) for message in found.values()}
    times = {message.created_at for message in found.values()}
    for conversation_id in _conversation_ids(connection, agent_id) if found else ():
        copies = (m for m in _messages_after(connection, conversation_id, 0) if m.created_at in times)
        found |= {copy.id: copy for copy in copies if _likeness(copy) in likenesses}
    return list(found.values())


def of_conversation(connection: Connection, conversation_id: str) -> list[Message]:
    return list(_messages_after(connection, conversation_id, 0))


def summaries_of(connection: Connection, forgotten: Sequence[Message]) -> list[str]:
    """The texts of the summaries that may tell of these messages in words of their own."""
    firsts: dict[str, int] = {}
    for message in sorted(forgotten, key=lambda each: each.number):
        if message.conversation_id not in firsts and not history.all_in_context(connection, [message.id]):
            firsts[message.conversation_id] = message.number
    summaries = select(_ROW.body).where(_ROW.role == ROLE_SUMMARY)
    queries = (summaries.where(_ROW.conversation_id == id_, _ROW.number >= n) for id_, n in firsts.items())
    return [text_of(Message.FromString(body).content) for q in queries for body in connection.scalars(q)]


def count_said(connection: Connection, agent_id: str, matches: Callable[[str], bool]) -> int:
    """How many of the user's messages match."""
    own = _conversation_ids(connection, agent_id)
    said = (m for each in own for m in _messages_after(connection, each, 0) if m.role == ROLE_USER)
    return sum(matches(text_of(message.content)) for message in said)


def affected(connection: Connection, agent_id: str, scrubber: Scrubber) -> Affected:
    found = Affected()
    for conversation_id in _conversation_ids(connection, agent_id):
        for message in _messages_after(connection, conversation_id, 0):
            if scrubber.scrub(message):
                found.ids.append(message.id)
                found.run_ids.add(message.run_id)
                found.conversation_ids.add(conversation_id)
            elif conversation_id in found.conversation_ids and drop_sealed_state(message):
                found.sealed_ids.append(message.id)
    found.run_ids.discard("")
    return found


def rewrite(connection: Connection, agent_id: str, scrubber: Scrubber, message_ids: Sequence[str]) -> None:
    """Cleans the messages and drops their sealed state. The journal's waiting tasks read them from here."""
    lock_agent(connection, agent_id)
    for message in filter(None, (history.find_message(connection, each) for each in message_ids)):
        if message.attachments and message.id in scrubber.message_ids:
            attachments.unlink(connection, message.id)
        said = text_of(message.content)
        if scrubber.scrub(message):
            blur_outline(message)
        drop_sealed_state(message)
        if text_of(message.content) != said:
            _note_change(connection, agent_id, message, said)
        history.update_message(connection, message)


def _note_change(connection: Connection, agent_id: str, message: Message, said: str) -> None:
    texts = {said}
    if message.role == ROLE_ASSISTANT and message.run_id:
        # An OpenAI client has all the replies of a run as one message.
        texts.add("".join(text_of(reply.content) for reply in _replies_around(connection, message)))
    forgotten_messages.add(connection, agent_id, [(message.id, text) for text in texts])
    if message.role == ROLE_USER:
        # A title may be the start of a message, cut in the middle of what is forgotten.
        title = conversations.c.title
        begins = title == func.substr(one_line(said)[:1000], 1, func.length(title))
        titled = update(conversations).where(conversations.c.id == message.conversation_id, begins)
        connection.execute(titled.values(title=None))


def _replies_around(connection: Connection, message: Message) -> list[Message]:
    near = history.between(
        connection, message.conversation_id, message.number - _PAGE, message.number + _PAGE
    )
    return [m for m in near if m.run_id == message.run_id and m.role == ROLE_ASSISTANT and not m.failed]


def _rest_of_exchange(connection: Connection, first: Message, known: Collection[str]) -> Iterator[Message]:
    previous = first
    for message in _messages_after(connection, first.conversation_id, first.number, page=10):
        if message.role == ROLE_SUMMARY:
            continue
        if message.id in known:
            return
        if 1 not in exchange_starts([previous, message]):
            yield message
        # Several messages that were sent at once have one reply.
        elif not (message.run_id and message.run_id == first.run_id):
            return
        previous = message


def _likeness(message: Message) -> tuple[float, int, str, str]:
    return message.created_at, message.role, message.tool_call_id, text_of(message.content)


def _conversation_ids(connection: Connection, agent_id: str) -> list[str]:
    own = select(conversations.c.id).where(conversations.c.agent_id == agent_id)
    return list(connection.scalars(own.order_by(conversations.c.created_at)))


def _messages_after(
    connection: Connection, conversation_id: str, number: int, page: int = _PAGE
) -> Iterator[Message]:
    query = select(_ROW.number, _ROW.body).where(_ROW.conversation_id == conversation_id)
    while rows := connection.execute(
        query.where(_ROW.number > number).order_by(_ROW.number).limit(page)
    ).all():
        yield from (Message.FromString(row.body) for row in rows)
        number = rows[-1].number

"""Histories that are being added to a conversation in several transactions, and are undone unless finished.

Each reserves its messages' numbers first, so that they stay together and can be told from any others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Double, Table, delete, insert, update

from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, Unavailable
from souveraine.store.agent import agents, tasks
from souveraine.store.conversation import conversations, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.engine import Now
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import belongs_to, messages, metadata, required, select_fields
from souveraine.v1.messages_pb2 import Message

LEASE_SECONDS = 60

pending_histories = Table(
    "pending_histories",
    metadata,
    belongs_to("conversations", "conversation_id", primary_key=True),
    Column("first_number", BigInteger, primary_key=True),
    required("last_number", BigInteger),
    required("lease_until", Double),
)
_ROW = pending_histories.c


@dataclass(frozen=True)
class PendingHistory:
    conversation_id: str
    first_number: int
    last_number: int


_ABANDONED = Prepared(select_fields(pending_histories, PendingHistory).where(_ROW.lease_until <= Now()))


def begin(connection: Connection, conversation: Conversation, count: int) -> PendingHistory:
    first = agents.take_numbers(connection, conversation.agent_id, count)
    conversation = conversations.get_conversation(connection, conversation.id)
    if busy := runs.active_run(connection, conversation.id):
        raise Conflict(f"run {busy.id} is under way in this conversation; wait for it to end, or cancel it")
    if conversation.waiting_until is not None:
        raise Conflict("a tool call in this conversation waits for approval; answer it, or cancel it")
    pending = PendingHistory(conversation.id, first, first + count - 1)
    connection.execute(insert(pending_histories).values(**vars(pending), lease_until=Now() + LEASE_SECONDS))
    return pending


def add(
    connection: Connection, agent_id: str, pending: PendingHistory, first: int, some: Sequence[Message]
) -> None:
    _renew(connection, agent_id, pending)
    history.add_numbered(connection, agent_id, pending.conversation_id, some, first)


def finish(
    connection: Connection,
    agent_id: str,
    pending: PendingHistory,
    spans: Sequence[tuple[int, int]],
    newest_at: float,
) -> None:
    """Makes the history permanent, and has the journal record each span of numbers."""
    conversation = _renew(connection, agent_id, pending)
    connection.execute(delete(pending_histories).where(_is(pending)))
    newest_at = max(conversation.last_message_at or 0, newest_at)
    conversations.update_conversation(connection, conversation.id, last_message_at=newest_at)
    for first, last in spans:
        tasks.queue(connection, agent_id, conversation.id, [JOURNAL.name], first, {tasks.LAST_NUMBER: last})


def abandoned(connection: Connection) -> list[PendingHistory]:
    return [PendingHistory(*row) for row in _ABANDONED.all(connection, {})]


def undo_some(connection: Connection, pending: PendingHistory) -> bool:
    """Returns whether to go on. A history that was finished stays."""
    if not connection.execute(update(pending_histories).where(_is(pending)).values(lease_until=0)).rowcount:
        return False
    span = messages.c.number.between(pending.first_number, pending.last_number)
    if history.remove_some(connection, (messages.c.conversation_id == pending.conversation_id) & span):
        return True
    connection.execute(delete(pending_histories).where(_is(pending)))
    return False


def _renew(connection: Connection, agent_id: str, pending: PendingHistory) -> Conversation:
    agents.lock_agent(connection, agent_id)
    conversation = conversations.get_conversation(connection, pending.conversation_id)
    held = update(pending_histories).where(_is(pending), _ROW.lease_until > Now())
    if not connection.execute(held.values(lease_until=Now() + LEASE_SECONDS)).rowcount:
        raise Unavailable(f"the import stood still for {LEASE_SECONDS} seconds, and was undone")
    return conversation


def _is(pending: PendingHistory) -> ColumnElement[bool]:
    return (_ROW.conversation_id == pending.conversation_id) & (_ROW.first_number == pending.first_number)

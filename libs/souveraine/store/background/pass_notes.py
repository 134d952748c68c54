"""What the passes wrote about messages in words of their own, so that it can be forgotten with them."""

from collections.abc import Iterable, Sequence

from sqlalchemy import BigInteger, Column, Connection, Table, Text, delete, insert, select

from souveraine.domain.ids import derived_id
from souveraine.store.db.schema import belongs_to, metadata, required
from souveraine.v1.messages_pb2 import Message

pass_notes = Table(
    "pass_notes",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("id", Text, primary_key=True),
    required("first_number", BigInteger),
    required("last_number", BigInteger),
    required("message_id", Text),
    required("text", Text),
)
_ROW = pass_notes.c


def add_notes(connection: Connection, agent_id: str, texts: Iterable[str], first: int, last: int) -> None:
    """For thoughts and ledger entries, which may tell of any message from `first` to `last`."""
    for text in texts:
        _add(connection, agent_id, text, first, last, "")


def add_reminder(connection: Connection, agent_id: str, prompt: str, message_id: str) -> None:
    _add(connection, agent_id, prompt, 0, 0, message_id)


def notes_on(connection: Connection, agent_id: str, messages: Sequence[Message]) -> list[str]:
    query = select(_ROW.first_number, _ROW.last_number, _ROW.text).where(_ROW.agent_id == agent_id)
    rows = connection.execute(query) if (numbers := [message.number for message in messages]) else ()
    return [text for first, last, text in rows if any(first <= number <= last for number in numbers)]


def reminders_from(connection: Connection, agent_id: str, messages: Sequence[Message]) -> list[str]:
    query = select(_ROW.message_id, _ROW.text).where(_ROW.agent_id == agent_id, _ROW.message_id != "")
    ids = {message.id for message in messages}
    return [text for message_id, text in connection.execute(query) if message_id in ids]


def _add(connection: Connection, agent_id: str, text: str, first: int, last: int, message_id: str) -> None:
    """Safe to repeat."""
    key = {"agent_id": agent_id, "id": derived_id("note", text, str(last), message_id)}
    connection.execute(delete(pass_notes).filter_by(**key))
    row = {"first_number": first, "last_number": last, "message_id": message_id, "text": text}
    connection.execute(insert(pass_notes), key | row)

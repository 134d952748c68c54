"""What Aster has to say about each message, for transcripts.

Her thoughts surface one to a turn, and may wait behind others. A whisper is there at once, beside its cause.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import belongs_to, messages, metadata, required, select_fields

whispers = Table(
    "whispers",
    metadata,
    belongs_to("messages", "message_id", primary_key=True),
    Column("position", Integer, primary_key=True),
    belongs_to("agents", "agent_id", index=True),
    required("text", Text),
    required("priority", Text),
    required("thought", Text),
)
_ROW = whispers.c


@dataclass(frozen=True)
class Whisper:
    message_id: str
    text: str
    priority: str
    thought: str
    """The inbox's thought that says the same, perhaps with more."""


def add(connection: Connection, agent_id: str, new: Iterable[Whisper]) -> None:
    """Safe to repeat. A whisper about a deleted message is dropped."""
    for whisper in new:
        if not connection.scalar(select(messages.c.id).where(messages.c.id == whisper.message_id)):
            continue
        known = select(_ROW.text, _ROW.position).where(_ROW.message_id == whisper.message_id)
        positions = dict(connection.execute(known).tuples().all())
        if whisper.text not in positions:
            row = {"agent_id": agent_id, "position": max(positions.values(), default=0) + 1}
            connection.execute(upsert(connection, whispers).on_conflict_do_nothing(), vars(whisper) | row)


def about(connection: Connection, message_ids: Collection[str]) -> list[Whisper]:
    query = select_fields(whispers, Whisper).where(_ROW.message_id.in_(message_ids))
    return [Whisper(*row) for row in connection.execute(query.order_by(_ROW.position))]


def already_told(connection: Connection, agent_id: str, texts: Collection[str]) -> set[str]:
    """Those of the texts that whispers say, in whichever conversation."""
    if not texts:
        return set()
    query = select(_ROW.text, _ROW.thought).where(_ROW.agent_id == agent_id)
    rows = connection.execute(query.where(_ROW.text.in_(texts) | _ROW.thought.in_(texts)))
    return {text for row in rows for text in row}.intersection(texts)

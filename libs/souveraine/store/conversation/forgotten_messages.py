"""Digests of what messages said before a forgetting changed them, to know them when a client resends them."""

import hashlib
from collections.abc import Collection, Iterable

from sqlalchemy import Column, ColumnElement, Connection, Index, Table, Text, select

from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import belongs_to, metadata

forgotten_messages = Table(
    "forgotten_messages",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("message_id", Text, primary_key=True),
    Index("forgotten_messages_by_id", "message_id"),
)
_ROW = forgotten_messages.c
_AT_ONCE = 500


def add(connection: Connection, agent_id: str, said: Iterable[tuple[str, str]]) -> None:
    """`said` holds messages' ids, each with the text that a client was sent or sent itself."""
    rows = [
        {"agent_id": agent_id, "digest": _digest(agent_id, text), "message_id": id_} for id_, text in said
    ]
    if rows:
        connection.execute(upsert(connection, forgotten_messages).on_conflict_do_nothing(), rows)


def known_texts(
    connection: Connection, agent_id: str, texts: Collection[str], earlier_ids: Collection[str] = ()
) -> set[str]:
    """A digest that was made before the agent moved is seeded with the id that it had then."""
    seeds = (*earlier_ids, agent_id)
    digests = [(text, _digest(seed, text)) for text in texts if text.strip() for seed in seeds]
    found = _among(connection, _ROW.digest, [digest for _, digest in digests], agent_id)
    return {text for text, digest in digests if digest in found}


def known_ids(connection: Connection, agent_id: str, message_ids: list[str]) -> set[str]:
    return _among(connection, _ROW.message_id, message_ids, agent_id)


def _among(connection: Connection, column: ColumnElement[str], values: list[str], agent_id: str) -> set[str]:
    own = select(column).where(_ROW.agent_id == agent_id)
    queries = (own.where(column.in_(values[at : at + _AT_ONCE])) for at in range(0, len(values), _AT_ONCE))
    return {value for query in queries for value in connection.scalars(query)}


def _digest(agent_id: str, text: str) -> str:
    return hashlib.sha256((agent_id + "".join(text.split())).encode()).hexdigest()[:32]

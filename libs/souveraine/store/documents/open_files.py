"""Which documents each agent has open, and at which lines."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Column, ColumnElement, Connection, Double, Index, Integer, Table, delete, select

from souveraine.store.agent.agents import Agent
from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import belongs_to, metadata, required, select_fields
from souveraine.store.documents import documents

open_files = Table(
    "open_files",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    belongs_to("documents", "document_id", primary_key=True),
    Column("start_line", Integer),
    Column("end_line", Integer),
    required("opened_at", Double),
    Index("open_files_by_document", "document_id"),
)
_ROW = open_files.c


@dataclass(frozen=True)
class OpenFile:
    document_id: str
    start_line: int | None = None
    end_line: int | None = None
    """Lines count from 1, and both ends are included."""
    opened_at: float = field(default_factory=time.time)


def of_agent(connection: Connection, agent_id: str) -> dict[str, OpenFile]:
    """By document, the latest first."""
    query = select_fields(open_files, OpenFile).where(_ROW.agent_id == agent_id)
    rows = connection.execute(query.order_by(_ROW.opened_at.desc(), _ROW.document_id))
    return {row.document_id: OpenFile(*row) for row in rows}


def is_open(agent_id: str) -> ColumnElement[bool]:
    return documents.ROW.id.in_(select(_ROW.document_id).where(_ROW.agent_id == agent_id))


def open_(connection: Connection, agent: Agent, opened: Collection[OpenFile]) -> list[str]:
    """Opens files, and closes the oldest to keep to the limit. Returns the names of those."""
    for file in opened:
        put_row(connection, open_files, {"agent_id": agent.id, **vars(file)})
    return close(connection, agent.id, list(of_agent(connection, agent.id))[agent.config.max_files_open :])


def close(connection: Connection, agent_id: str, document_ids: Collection[str]) -> list[str]:
    """Returns the documents' names."""
    if not document_ids:
        return []
    connection.execute(
        delete(open_files).where(_ROW.agent_id == agent_id, _ROW.document_id.in_(document_ids))
    )
    return [document.full_name for document in documents.with_ids(connection, document_ids).values()]


def close_all(connection: Connection, agent_id: str, spared: Collection[str] = ()) -> list[str]:
    return close(connection, agent_id, of_agent(connection, agent_id).keys() - set(spared))


def close_everywhere(connection: Connection, document_id: str) -> None:
    connection.execute(delete(open_files).where(_ROW.document_id == document_id))

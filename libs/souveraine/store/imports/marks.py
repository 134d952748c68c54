"""What earlier imports have brought. It outlasts a deletion, so that the next import does not undo one."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import JSON, Column, Connection, Table, Text, select

from souveraine.domain.imports.lineage import Lineage
from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import belongs_to, metadata, required

import_marks = Table(
    "import_marks",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    # An id or a digest. Neither it nor the value holds any of the imported text.
    Column("key", Text, primary_key=True),
    required("value", JSON),
)
_ROW = import_marks.c

EARLIER_IDS, LEARNING = "earlier_ids", "learning"
"""Every other key names a conversation, with the time of its last change, or a text."""


class TextMark(BaseModel):
    """What imports have brought of one text."""

    lines: list[str] = []
    """Digests of its lines and sentences. One that the memory lacks was removed on purpose."""
    version: str = ""
    """Of the file, if an import wrote all of it."""


def lineage(connection: Connection, agent_id: str) -> Lineage:
    return Lineage((*(get_mark(connection, agent_id, EARLIER_IDS) or ()), agent_id))


def get_mark(connection: Connection, agent_id: str, key: str) -> Any:
    return connection.scalar(select(_ROW.value).where(_ROW.agent_id == agent_id, _ROW.key == key))


def set_mark(connection: Connection, agent_id: str, key: str, value: Any) -> None:
    put_row(connection, import_marks, {"agent_id": agent_id, "key": key, "value": value})

"""The files as they were sent. They are in pieces, so that no transaction holds up the store for long."""

import time
from collections.abc import Sequence

from sqlalchemy import Column, Connection, Integer, LargeBinary, Table, delete, insert, select

from souveraine.domain.documents.kinds import Kind
from souveraine.store.db.schema import belongs_to, metadata, required
from souveraine.store.documents import documents

PIECE_BYTES = 256 << 10
_ABANDONED_SECONDS = 3600

document_pieces = Table(
    "document_pieces",
    metadata,
    belongs_to("documents", "document_id", primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("content", LargeBinary),
)
_ROW = document_pieces.c


def begin_upload(connection: Connection, document_id: str, name: str, kind: Kind, size: int) -> None:
    """Makes a document that is in no folder yet, so that nobody sees it."""
    now = time.time()
    row = {
        **dict.fromkeys(("remark", "attachment", "forgotten"), ""),
        **dict.fromkeys(("parts", "parts_read", "revision", "claims", "tries", "lease_until"), 0),
        "id": document_id,
        "name": name,
        "original_name": name,
        "kind": kind,
        "size": size,
        "status": "uploading",
        "was_sent": False,
        "has_original": True,
        "created_at": now,
        "updated_at": now,
    }
    connection.execute(insert(documents.documents), row)


def add_pieces(connection: Connection, document_id: str, first: int, pieces: Sequence[bytes]) -> None:
    rows = [
        {"document_id": document_id, "number": n, "content": piece} for n, piece in enumerate(pieces, first)
    ]
    connection.execute(insert(document_pieces), rows)


def pieces_from(connection: Connection, document_id: str, first: int, most: int) -> list[bytes]:
    query = select(_ROW.content).where(_ROW.document_id == document_id, _ROW.number >= first)
    return list(connection.scalars(query.order_by(_ROW.number).limit(most)))


def remove_pieces(connection: Connection, document_id: str) -> None:
    connection.execute(delete(document_pieces).where(_ROW.document_id == document_id))


def drop_upload(connection: Connection, document_id: str) -> None:
    """Does nothing once the document is in a folder."""
    row = documents.ROW
    connection.execute(delete(documents.documents).where(row.id == document_id, row.status == "uploading"))


def abandoned_uploads(connection: Connection) -> list[str]:
    row = documents.ROW
    old = row.created_at < time.time() - _ABANDONED_SECONDS
    return list(connection.scalars(select(row.id).where(row.status == "uploading", old)))

"""Documents' rows. Their text is in memfs, and their originals in `originals`."""

import time
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    func,
    select,
    text,
    update,
)

from souveraine.domain.documents.kinds import Kind
from souveraine.domain.documents.paths import read_scope
from souveraine.errors import NotFound
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.schema import belongs_to, metadata, required
from souveraine.store.documents.folders import folders, path_of

Status = Literal["uploading", "pending", "parsing", "embedding", "completed", "error", "deleted"]
"""Letta's statuses, between two that no caller sees. While `embedding`, the text is being indexed."""
UNFINISHED = ("pending", "parsing", "embedding")
READABLE = ("embedding", "completed")
QUEUED = text("status NOT IN ('uploading', 'completed', 'error')")
"""With parameters or a plain `IN` in it, SQLite would not use the index `documents_queued`."""

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    # Null until the whole original is stored.
    belongs_to("folders", "folder_id", nullable=True),
    required("name", Text),
    required("original_name", Text),
    required("kind", Text),
    required("size", BigInteger),
    required("status", Text),
    required("remark", Text),
    required("parts", Integer),
    required("parts_read", Integer),
    required("attachment", Text),
    Column("replaces", Text),
    required("was_sent", Boolean),
    required("has_original", Boolean),
    required("revision", Integer),
    # The parts that a forgetting changed, as the original still has them.
    required("forgotten", Text),
    required("claims", Integer),
    required("tries", Integer),
    required("lease_until", Double),
    required("created_at", Double),
    required("updated_at", Double),
    Index("documents_by_folder", "folder_id", "created_at"),
    Index("documents_by_name", "name", "folder_id", "created_at"),
    Index("documents_by_status", "status"),
    Index("documents_by_attachment", "attachment"),
    Index(
        "documents_queued",
        "folder_id",
        "attachment",
        "created_at",
        sqlite_where=QUEUED,
        postgresql_where=QUEUED,
    ),
)
ROW = documents.c


@dataclass(frozen=True)
class Document:
    id: str
    folder_id: str
    name: str
    original_name: str
    kind: Kind
    size: int
    status: Status
    remark: str
    """Why it could not be read, or what is missing from its text."""
    parts: int
    parts_read: int
    attachment: str
    """For a file that came with a message: the digest by which `Message.attachments` names it."""
    replaces: str | None
    """The id of the file of the same name, which is kept until this one has been read."""
    has_original: bool
    revision: int
    """Rises when the stored text changes."""
    claims: int
    tries: int
    created_at: float
    updated_at: float
    folder_name: str
    user_id: str
    agent_id: str | None

    @property
    def full_name(self) -> str:
        return f"{self.folder_name}/{self.name}"

    @property
    def read_scope(self) -> str:
        return read_scope(self.full_name)

    @property
    def path(self) -> str:
        """The repository's folder that holds its parts."""
        return f"{path_of(self.folder_id, self.agent_id)}/{self.id}"

    def page_of(self, part: int) -> int:
        return part if self.kind == "pdf" else 0


_OF_FOLDER = {"folder_name": folders.c.name, "user_id": folders.c.user_id, "agent_id": folders.c.agent_id}
WITH_DELETED = select(
    *(
        _OF_FOLDER[field.name].label(field.name) if field.name in _OF_FOLDER else ROW[field.name]
        for field in fields(Document)
    )
).join_from(documents, folders)
VISIBLE = WITH_DELETED.where(ROW.status != "deleted")
_NEWER = documents.alias("newer").c
NOT_REPLACED = ROW.id.not_in(
    select(_NEWER.replaces).where(_NEWER.status.in_(UNFINISHED), _NEWER.replaces.is_not(None))
)


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Document]:
    """Oldest first."""
    query = VISIBLE.where(*conditions).order_by(ROW.created_at, ROW.id)
    return [Document(*row) for row in connection.execute(query)]


def get(connection: Connection, folder_ids: Collection[str], document_id: str) -> Document:
    if not (found := where(connection, ROW.id == document_id, ROW.folder_id.in_(folder_ids))):
        raise NotFound(f"File {document_id} not found")
    return found[0]


def in_folders(connection: Connection, folder_ids: Collection[str]) -> list[Document]:
    return where(connection, ROW.folder_id.in_(folder_ids)) if folder_ids else []


def with_ids(connection: Connection, document_ids: Collection[str]) -> dict[str, Document]:
    return {document.id: document for document in where(connection, ROW.id.in_(document_ids))}


def page_of(
    connection: Connection, folder_ids: Collection[str], page: Page, *conditions: ColumnElement[bool]
) -> list[Document]:
    query = VISIBLE.where(ROW.folder_id.in_(folder_ids), NOT_REPLACED, *conditions)
    return [
        Document(**row._mapping) for row in fetch_page(connection, query, documents, ROW.created_at, page)
    ]


def names_in(connection: Connection, folder_id: str) -> set[str]:
    return set(
        connection.scalars(select(ROW.name).where(ROW.folder_id == folder_id, ROW.status != "deleted"))
    )


def holds_at_least(connection: Connection, folder_id: str, count: int) -> bool:
    # The index alone counts the rows. Deleted and replaced files have one too, so only then are names read.
    rows = connection.scalar(select(func.count()).where(ROW.folder_id == folder_id)) or 0
    return rows >= count and len(names_in(connection, folder_id)) >= count


def count_unfinished(connection: Connection, folder_ids: Collection[str]) -> int:
    query = select(func.count()).where(ROW.folder_id.in_(folder_ids), ROW.status.in_(UNFINISHED))
    return connection.scalar(query) or 0


def change(connection: Connection, document_id: str, **values: Any) -> None:
    this = (ROW.id == document_id, ROW.status != "deleted")
    connection.execute(update(documents).where(*this).values(updated_at=time.time(), **values))

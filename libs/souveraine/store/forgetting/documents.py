"""What a forgetting changes in documents' rows and originals."""

import secrets
from collections.abc import Collection
from pathlib import PurePosixPath

from sqlalchemy import Connection, select, update

from souveraine.store.documents import changes, documents, originals
from souveraine.store.documents.documents import ROW, Document


def forgotten_text(connection: Connection, document_id: str) -> str:
    """What earlier forgettings took out of the text. Only the original still holds it."""
    return connection.scalar(select(ROW.forgotten).where(ROW.id == document_id)) or ""


def note_forgotten(connection: Connection, document_id: str, text: str) -> None:
    documents.change(connection, document_id, forgotten=ROW.forgotten + f"\n{text}")


def remove_original(connection: Connection, document_id: str) -> None:
    originals.remove_pieces(connection, document_id)
    documents.change(connection, document_id, has_original=False, forgotten="")


def rename(connection: Connection, document: Document) -> None:
    """The new name is random, so that it cannot confirm a guess."""
    suffix = PurePosixPath(document.original_name).suffix
    name = f"forgotten-{secrets.token_hex(4)}{suffix if len(suffix) <= len('.docx') else ''}"
    documents.change(connection, document.id, name=name, original_name=name)


def finish(connection: Connection, folder_ids: Collection[str], deleted_ids: Collection[str]) -> None:
    """Deletes the documents that go whole, and ends every process's cached view of the others."""
    for document in documents.with_ids(connection, deleted_ids).values():
        changes.delete_document(connection, document)
    connection.execute(
        update(documents.documents).where(ROW.folder_id.in_(folder_ids)).values(revision=ROW.revision + 1)
    )

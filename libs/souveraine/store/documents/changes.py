"""Putting an uploaded document into a folder, and deleting documents and folders."""

import time
from dataclasses import replace
from typing import Literal

from sqlalchemy import Connection

from souveraine.domain.documents.paths import unused_name
from souveraine.errors import Conflict, TooLarge
from souveraine.store.agent import agents, holder_index
from souveraine.store.db.paging import add_tombstone
from souveraine.store.documents import documents, folders, holdings, open_files, originals
from souveraine.store.documents.documents import NOT_REPLACED, ROW, Document
from souveraine.store.documents.folders import Folder

Duplicates = Literal["skip", "error", "suffix", "replace"]
MAX_IN_FOLDER = 10_000


def admit(
    connection: Connection, folder: Folder, upload_id: str, name: str, duplicates: Duplicates = "suffix"
) -> Document:
    """Queues an upload for reading. With `skip`, the document that has its name is returned instead."""
    folders.get(connection, folder.user_id, folder.id, locked=True)
    replaces = None
    if same := documents.where(connection, ROW.folder_id == folder.id, ROW.name == name, NOT_REPLACED):
        if duplicates == "skip":
            return same[0]
        if duplicates == "error":
            raise Conflict(f"File {name!r} already exists in folder {folder.name!r}")
        if duplicates == "replace":
            replaces = _make_way(connection, same[0])
    if documents.holds_at_least(connection, folder.id, MAX_IN_FOLDER):
        raise TooLarge(f"a folder may hold {MAX_IN_FOLDER:,} files")
    if not replaces and documents.where(connection, ROW.folder_id == folder.id, ROW.name == name):
        name = unused_name(name, documents.names_in(connection, folder.id))
    placed = {"folder_id": folder.id, "name": name, "replaces": replaces, "created_at": time.time()}
    documents.change(connection, upload_id, status="pending", **placed)
    return documents.get(connection, [folder.id], upload_id)


def _make_way(connection: Connection, old: Document) -> str | None:
    """Returns the id of the file to keep in case the new one cannot be read."""
    if old.status == "completed":
        return old.id
    delete_document(connection, replace(old, replaces=None))
    return old.replaces


def delete_replaced(connection: Connection, document: Document) -> None:
    if document.replaces:
        for old in documents.where(connection, ROW.id == document.replaces):
            delete_document(connection, old)


def delete_document(connection: Connection, document: Document) -> None:
    """Nobody sees it from here on. A worker takes its text out of memfs, and then removes the row."""
    delete_replaced(connection, document)
    blank = dict.fromkeys(("name", "original_name", "remark", "forgotten"), "")
    documents.change(connection, document.id, status="deleted", **blank)
    add_tombstone(connection, document.id, document.created_at)
    open_files.close_everywhere(connection, document.id)
    originals.remove_pieces(connection, document.id)


def delete_folder(connection: Connection, folder: Folder) -> None:
    held_by = [
        agents.get_locked_agent(connection, each)
        for each in holder_index.holders_of(connection, folder.user_id, folder.id)
    ]
    folders.mark_deleted(connection, folder.id)
    for agent in held_by:
        holdings.hold(connection, agent, [other for other in agent.config.folders if other != folder.id])
    for document in documents.in_folders(connection, [folder.id]):
        delete_document(connection, document)

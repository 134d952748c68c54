"""Files that came with messages. Each stays for as long as some message names it."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Column, Connection, Index, Table, Text, delete, exists, insert, select, update

from souveraine.domain.documents.paths import ATTACHMENTS
from souveraine.domain.ids import derived_id, new_id
from souveraine.store.agent import agents
from souveraine.store.db import schema
from souveraine.store.db.paging import add_tombstone
from souveraine.store.db.schema import belongs_to, metadata, tombstones
from souveraine.store.documents import changes, documents, folders, holdings
from souveraine.store.documents.documents import ROW, Document
from souveraine.store.documents.folders import Folder
from souveraine.v1.messages_pb2 import Message

_UNSENT_SECONDS = 2 * 3600
"""How long a file waits for its message, which may have been refused."""

message_attachments = Table(
    "message_attachments",
    metadata,
    belongs_to("messages", "message_id", primary_key=True),
    Column("attachment", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    Index("message_attachments_by_agent", "agent_id", "attachment"),
)
_LINK = message_attachments.c


def named(connection: Connection, agent_id: str, digests: Collection[str]) -> list[Document]:
    return documents.where(connection, ROW.attachment.in_(digests), folders.folders.c.agent_id == agent_id)


def was_added(connection: Connection, agent_id: str, digest: str) -> bool:
    """Whether the agent has ever had this file, though it may be deleted by now."""
    return bool(connection.scalar(select(tombstones.c.id).where(tombstones.c.id == _mark(agent_id, digest))))


def mark_added(connection: Connection, agent_id: str, digest: str) -> None:
    add_tombstone(connection, _mark(agent_id, digest), time.time())


def folder_for(connection: Connection, agent_id: str) -> Folder:
    """Locks the agent, and gives it a folder for attachments if it has none."""
    agent = agents.get_locked_agent(connection, agent_id)
    if (folder := folders.attachments_folder(connection, agent_id)) is None:
        folder = Folder(new_id("source"), agent.user_id, ATTACHMENTS, agent_id=agent_id)
        folders.add(connection, folder)
        holdings.hold(connection, agent, agent.config.folders)
    return folder


def add(connection: Connection, agent_id: str, upload_id: str, name: str, digest: str) -> Document:
    """The same file is kept once. One that could not be read is tried afresh."""
    folder = folder_for(connection, agent_id)
    for same in named(connection, agent_id, [digest]):
        if same.status != "error":
            documents.change(connection, same.id, was_sent=False)  # It is kept for the new message.
            return same
        changes.delete_document(connection, same)
    documents.change(connection, upload_id, attachment=digest)
    mark_added(connection, agent_id, digest)
    return changes.admit(connection, folder, upload_id, name)


def keep_for_sending(connection: Connection, agent_id: str, digests: Collection[str]) -> None:
    """Keeps files while they pass from a message to its edited form."""
    for document in named(connection, agent_id, digests):
        documents.change(connection, document.id, was_sent=False)


def link(connection: Connection, agent_id: str, new: Sequence[Message]) -> None:
    rows = [
        {"message_id": message.id, "attachment": digest, "agent_id": agent_id}
        for message in new
        for digest in set(message.attachments)
    ]
    if rows:
        connection.execute(insert(message_attachments), rows)
        sent = [each.id for each in named(connection, agent_id, {row["attachment"] for row in rows})]
        connection.execute(update(documents.documents).where(ROW.id.in_(sent)).values(was_sent=True))


def sendings(
    connection: Connection, agent_ids: Collection[str], digests: Collection[str]
) -> list[tuple[str, dict[str, str] | None]]:
    """For each time that one of these files was sent, its digest and the conversation's `isolated_blocks`."""
    found = connection.execute(
        select(_LINK.attachment, schema.conversations.c.isolated_blocks)
        .select_from(message_attachments.join(schema.messages).join(schema.conversations))
        .where(_LINK.agent_id.in_(agent_ids), _LINK.attachment.in_(digests))
    )
    return [(digest, isolated) for digest, isolated in found]


def only_with(connection: Connection, agent_id: str, messages: Sequence[Message]) -> list[Document]:
    """The files that these messages name, and no other does."""
    if not (digests := {digest for message in messages for digest in message.attachments}):
        return []
    links = select(_LINK.message_id, _LINK.attachment).where(_LINK.agent_id == agent_id)
    ids = {message.id for message in messages}
    kept = {digest for message_id, digest in connection.execute(links) if message_id not in ids}
    return named(connection, agent_id, digests - kept)


def unlink(connection: Connection, message_id: str) -> None:
    connection.execute(delete(message_attachments).where(_LINK.message_id == message_id))


def agents_to_tidy(connection: Connection) -> set[str]:
    """Those with a file that no message names, or with an empty folder for attachments."""
    folder = folders.folders.c
    has_files = exists().where(ROW.folder_id == folder.id, ROW.status != "deleted")
    empty = connection.scalars(
        select(folder.agent_id).where(folder.agent_id > "", ~folder.deleted, ~has_files)
    )
    return {*empty, *(each.agent_id for each in _orphans(connection) if each.agent_id)}


def tidy(connection: Connection, agent_id: str) -> None:
    """The folder goes with its last file, and so do the file tools if the agent has no other."""
    agents.lock_agent(connection, agent_id)
    for document in _orphans(connection):
        if document.agent_id == agent_id:
            changes.delete_document(connection, document)
    folder = folders.attachments_folder(connection, agent_id)
    if folder and not documents.names_in(connection, folder.id):
        changes.delete_folder(connection, folder)


def _orphans(connection: Connection) -> list[Document]:
    linked = exists().where(_LINK.agent_id == folders.folders.c.agent_id, _LINK.attachment == ROW.attachment)
    overdue = ROW.was_sent | (ROW.updated_at < time.time() - _UNSENT_SECONDS)
    return documents.where(connection, ROW.attachment > "", overdue, ~linked)


def _mark(agent_id: str, digest: str) -> str:
    return derived_id("attachment", agent_id, digest)

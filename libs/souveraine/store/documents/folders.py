"""Folders of documents. An agent's config names those that it holds."""

import time
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Connection, Double, Index, Table, Text, insert, select, update

from souveraine.domain.documents import paths
from souveraine.errors import Conflict, NotFound
from souveraine.store.account.users import lock_user
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.schema import belongs_to, metadata, required, select_fields

folders = Table(
    "folders",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("name", Text),
    Column("description", Text),
    Column("instructions", Text),
    Column("client_data", JSON),
    belongs_to("agents", "agent_id", nullable=True),
    required("created_at", Double),
    required("updated_at", Double),
    # The row stays, blank, so that an erase can still find the folder's text in git's history.
    required("deleted", Boolean),
    Index("folders_by_user", "user_id", "created_at"),
    Index("folders_by_agent", "agent_id"),
)
_ROW = folders.c


@dataclass(frozen=True)
class Folder:
    id: str
    user_id: str
    name: str
    description: str | None = None
    instructions: str | None = None
    client_data: dict[str, Any] | None = None
    agent_id: str | None = None
    """Set for the folder of the files that were attached to one agent's messages."""
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)

    @property
    def path(self) -> str:
        return path_of(self.id, self.agent_id)


def path_of(folder_id: str, agent_id: str | None = None) -> str:
    return f"{paths.ROOT}/{paths.ATTACHMENTS if agent_id else folder_id}"


_FOLDERS = select_fields(folders, Folder).where(~_ROW.deleted)


def add(connection: Connection, folder: Folder) -> None:
    if not folder.agent_id:
        _require_free_name(connection, folder.user_id, folder.name)
    connection.execute(insert(folders), vars(folder) | {"deleted": False})


def get(connection: Connection, user_id: str, folder_id: str, *, locked: bool = False) -> Folder:
    query = _FOLDERS.where(_ROW.id == folder_id, _ROW.user_id == user_id)
    if (row := connection.execute(query.with_for_update() if locked else query).first()) is None:
        raise NotFound(f"Folder {folder_id} not found")
    return Folder(*row)


def among(connection: Connection, folder_ids: list[str]) -> list[Folder]:
    query = _FOLDERS.where(_ROW.id.in_(folder_ids)).order_by(_ROW.created_at, _ROW.id)
    return [Folder(*row) for row in connection.execute(query)] if folder_ids else []


def of_user(connection: Connection, user_id: str, page: Page, name: str | None = None) -> list[Folder]:
    """Without the agents' folders of attachments."""
    query = _FOLDERS.where(_ROW.user_id == user_id, _ROW.agent_id.is_(None))
    query = query if name is None else query.where(_ROW.name == name)
    return [Folder(**row._mapping) for row in fetch_page(connection, query, folders, _ROW.created_at, page)]


def names_of(connection: Connection, user_id: str) -> set[str]:
    query = select(_ROW.name).where(_ROW.user_id == user_id, _ROW.agent_id.is_(None), ~_ROW.deleted)
    return set(connection.scalars(query))


def attachments_folder(connection: Connection, agent_id: str) -> Folder | None:
    row = connection.execute(_FOLDERS.where(_ROW.agent_id == agent_id)).first()
    return Folder(*row) if row else None


def is_used(connection: Connection, folder_id: str) -> bool:
    return bool(connection.scalar(select(_ROW.id).where(_ROW.id == folder_id)))


def deleted_ids(connection: Connection, user_id: str) -> list[str]:
    query = select(_ROW.id).where(_ROW.user_id == user_id, _ROW.agent_id.is_(None), _ROW.deleted)
    return list(connection.scalars(query))


def change(connection: Connection, folder: Folder, values: dict[str, Any]) -> Folder:
    if values.get("name", folder.name) != folder.name:
        if folder.agent_id:
            raise Conflict("an agent's folder of attachments keeps its name")
        _require_free_name(connection, folder.user_id, values["name"])
    this = (_ROW.id == folder.id, ~_ROW.deleted)
    connection.execute(update(folders).where(*this).values(updated_at=time.time(), **values))
    return get(connection, folder.user_id, folder.id)


def mark_deleted(connection: Connection, folder_id: str) -> None:
    blank = {"name": "", "description": None, "instructions": None, "client_data": None}
    connection.execute(update(folders).where(_ROW.id == folder_id).values(deleted=True, **blank))


def _require_free_name(connection: Connection, user_id: str, name: str) -> None:
    lock_user(connection, user_id)
    if name in names_of(connection, user_id):
        raise Conflict(f"a folder named {name!r} already exists")

"""Archives, whose passages live in their user's repository. An agent's config names those that it holds."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, insert, select, update

from souveraine.errors import Conflict, NotFound
from souveraine.store.agent import agents, holder_index
from souveraine.store.db.paging import Page, add_tombstone, fetch_page
from souveraine.store.db.schema import belongs_to, metadata, required

MAX_ATTACHED = 32

archives = Table(
    "archives",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("name", Text),
    Column("description", Text),
    required("created_at", Double),
    required("updated_at", Double),
    Index("archives_by_user", "user_id", "created_at"),
)


@dataclass(frozen=True)
class Archive:
    id: str
    user_id: str
    name: str
    description: str | None = None
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)


def add(connection: Connection, archive: Archive) -> None:
    connection.execute(insert(archives), vars(archive))


def get(connection: Connection, user_id: str, archive_id: str) -> Archive:
    query = select(archives).where(archives.c.id == archive_id, archives.c.user_id == user_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f"Archive {archive_id} not found")
    return Archive(*row)


def owner_of(connection: Connection, archive_id: str) -> str | None:
    owner: str | None = connection.scalar(select(archives.c.user_id).where(archives.c.id == archive_id))
    return owner


def of_user(
    connection: Connection,
    user_id: str,
    page: Page,
    name: str | None = None,
    among: Collection[str] | None = None,
) -> list[Archive]:
    query = select(archives).where(archives.c.user_id == user_id)
    if name is not None:
        query = query.where(archives.c.name == name)
    if among is not None:
        query = query.where(archives.c.id.in_(among))
    return [
        Archive(**row._mapping)
        for row in fetch_page(connection, query, archives, archives.c.created_at, page)
    ]


def change(connection: Connection, archive: Archive, values: dict[str, str | None]) -> Archive:
    connection.execute(
        update(archives).where(archives.c.id == archive.id).values(updated_at=time.time(), **values)
    )
    return get(connection, archive.user_id, archive.id)


def set_attached(
    connection: Connection, agent_id: str, archive_id: str, *, attached: bool, save: bool | None = None
) -> None:
    """`save` says whether new passages go there, where every holder finds them. None changes nothing."""
    agent = agents.get_locked_agent(connection, agent_id)
    get(connection, agent.user_id, archive_id)
    others = [other for other in agent.config.archives if other != archive_id]
    if attached and len(others) >= MAX_ATTACHED:
        raise Conflict(f"an agent may hold {MAX_ATTACHED} archives; detach one first")
    if attached and save:
        agent.config.saving_archive = archive_id
    elif agent.config.saving_archive == archive_id and (not attached or save is False):
        agent.config.saving_archive = ""
    agent.config.archives = others + [archive_id] * attached
    agents.update_agent(connection, agent)


def remove(connection: Connection, archive: Archive) -> None:
    for agent_id in holder_index.holders_of(connection, archive.user_id, archive.id):
        set_attached(connection, agent_id, archive.id, attached=False)
    add_tombstone(connection, archive.id, archive.created_at)
    connection.execute(delete(archives).where(archives.c.id == archive.id))

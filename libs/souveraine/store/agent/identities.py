"""Identities: the people and organisations of a user's own program, each linked to agents and blocks."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    Index,
    Select,
    Table,
    Text,
    bindparam,
    delete,
    func,
    select,
)

from souveraine.errors import Conflict, NotFound
from souveraine.store.account.users import lock_user
from souveraine.store.db.engine import put_row, upsert
from souveraine.store.db.paging import Order, Page, add_tombstone, cursor_edges, read_page, unindexed
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, metadata, required

identities = Table(
    "identities",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("identifier_key", Text),
    required("name", Text),
    required("identity_type", Text),
    # Empty for none, since nulls would escape the unique index.
    required("project_id", Text),
    required("properties", JSON),
    required("created_at", Double),
    Index("identities_by_key", "user_id", "identifier_key", "project_id", unique=True),
    Index("identities_by_user", "user_id", "created_at"),
)

identity_agents = Table(
    "identity_agents",
    metadata,
    belongs_to("identities", "identity_id", primary_key=True),
    belongs_to("agents", "agent_id", primary_key=True),
    Index("identities_by_agent", "agent_id"),
)

identity_blocks = Table(
    "identity_blocks",
    metadata,
    belongs_to("identities", "identity_id", primary_key=True),
    # No foreign key: an agent's own block is only a file.
    Column("block_id", Text, primary_key=True),
)

_OF_AGENT = Prepared(
    select(identities)
    .join(identity_agents)
    .where(identity_agents.c.agent_id == bindparam("agent_id"))
    .order_by(identities.c.created_at)
)

AGENT_LINK = identity_agents.c.agent_id
BLOCK_LINK = identity_blocks.c.block_id


@dataclass(frozen=True)
class Identity:
    id: str
    user_id: str
    identifier_key: str
    name: str
    identity_type: str
    project_id: str = ""
    properties: list[dict[str, Any]] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class IdentityFilter:
    """Chooses what is linked to the identity `id`, and also to an identity with one of the `keys`."""

    id: str | None = None
    keys: Sequence[str] = ()

    def linked_ids(self, user_id: str, link: Column[str]) -> list[Select[str]]:
        """A query for each condition. What is chosen must be in them all."""
        linked = select(link).join_from(link.table, identities).where(identities.c.user_id == user_id)
        by_id = [] if self.id is None else [linked.where(identities.c.id == self.id)]
        return [*by_id, linked.where(identities.c.identifier_key.in_(self.keys))] if self.keys else by_id


def lock_identities(connection: Connection, user_id: str) -> None:
    """No other writer changes the user's identities until the transaction ends."""
    lock_user(connection, user_id)


def get(connection: Connection, user_id: str, identity_id: str) -> Identity:
    if (row := connection.execute(_matching(user_id, {"id": identity_id})).first()) is None:
        raise NotFound(f"Identity {identity_id} not found")
    return Identity(**row._mapping)


def find_by_key(connection: Connection, user_id: str, key: str, project_id: str) -> Identity | None:
    row = connection.execute(_matching(user_id, {"identifier_key": key, "project_id": project_id})).first()
    return Identity(**row._mapping) if row else None


def of_user(connection: Connection, user_id: str, values: dict[str, str], page: Page) -> list[Identity]:
    """Those whose columns have these values."""
    order: Order = (identities.c.created_at, identities.c.id)
    query = _matching(user_id, values).where(*cursor_edges(connection, identities, order[0], page))
    rows = read_page(connection, query, unindexed(order) if "identifier_key" in values else order, page)
    return [Identity(**row._mapping) for row in rows]


def count(connection: Connection, user_id: str, values: dict[str, str]) -> int:
    return connection.scalar(select(func.count()).select_from(_matching(user_id, values).subquery())) or 0


def of_agent(connection: Connection, agent_id: str) -> list[Identity]:
    return [Identity(*row) for row in _OF_AGENT.all(connection, {"agent_id": agent_id})]


def save(connection: Connection, identity: Identity) -> None:
    """Adds or replaces it. Call `lock_identities` first."""
    other = find_by_key(connection, identity.user_id, identity.identifier_key, identity.project_id)
    if other and other.id != identity.id:
        raise Conflict(f"the identity {other.id} already has the identifier_key {identity.identifier_key}")
    put_row(connection, identities, vars(identity))


def remove(connection: Connection, identity: Identity) -> None:
    add_tombstone(connection, identity.id, identity.created_at)
    connection.execute(delete(identities).where(identities.c.id == identity.id))


def agent_ids(connection: Connection, identity_id: str) -> list[str]:
    query = select(AGENT_LINK).join(agents).where(identity_agents.c.identity_id == identity_id)
    return list(connection.scalars(query.where(agents.c.transition.is_(None)).order_by(agents.c.created_at)))


def block_ids(connection: Connection, identity_id: str) -> list[str]:
    query = select(BLOCK_LINK).where(identity_blocks.c.identity_id == identity_id)
    return list(connection.scalars(query.order_by(BLOCK_LINK)))


def chosen_blocks(connection: Connection, user_id: str, wanted: IdentityFilter) -> set[str] | None:
    """The ids of the blocks that the filter chooses, or None if it sets no condition."""
    found = [set(connection.scalars(query)) for query in wanted.linked_ids(user_id, BLOCK_LINK)]
    return set.intersection(*found) if found else None


def add_links(connection: Connection, identity_id: str, link: Column[str], ids: Collection[str]) -> None:
    if rows := [{"identity_id": identity_id, link.name: each} for each in ids]:
        connection.execute(upsert(connection, link.table).on_conflict_do_nothing(), rows)


def clear_links(connection: Connection, identity_id: str, link: Column[str]) -> None:
    connection.execute(delete(link.table).where(link.table.c.identity_id == identity_id))


def unlink_block(connection: Connection, block_id: str) -> None:
    connection.execute(delete(identity_blocks).where(identity_blocks.c.block_id == block_id))


def set_attached(
    connection: Connection, user_id: str, agent_id: str, identity_id: str, *, attached: bool
) -> None:
    # The lock keeps the identity from being deleted before its link is stored.
    connection.execute(_matching(user_id, {"id": identity_id}).with_for_update(read=True, key_share=True))
    get(connection, user_id, identity_id)
    if attached:
        add_links(connection, identity_id, AGENT_LINK, [agent_id])
    else:
        this = identity_agents.c.identity_id == identity_id
        connection.execute(delete(identity_agents).where(this, identity_agents.c.agent_id == agent_id))


def set_of_agent(connection: Connection, user_id: str, agent_id: str, identity_ids: Sequence[str]) -> None:
    for identity_id in identity_ids:
        set_attached(connection, user_id, agent_id, identity_id, attached=True)
    others = identity_agents.c.identity_id.not_in(identity_ids)
    connection.execute(delete(identity_agents).where(identity_agents.c.agent_id == agent_id, others))


def _matching(user_id: str, values: dict[str, str]) -> Select[Any]:
    return select(identities).filter_by(user_id=user_id, **values)

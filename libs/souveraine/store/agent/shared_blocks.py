"""Shared blocks, whose text is in their user's repository. An agent's config names those that it holds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, select, true, update

from souveraine.errors import Conflict, NotFound
from souveraine.store.agent import agents, holder_index
from souveraine.store.agent.agents import Agent
from souveraine.store.db import schema
from souveraine.store.db.engine import is_sqlite, upsert
from souveraine.store.db.paging import add_tombstone
from souveraine.store.db.schema import belongs_to, metadata, required, tombstones

shared_blocks = Table(
    "shared_blocks",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("label", Text),
    required("created_at", Double),
    Index("shared_blocks_by_user", "user_id", "created_at"),
)


@dataclass(frozen=True)
class SharedBlock:
    id: str
    user_id: str
    label: str
    created_at: float = field(default_factory=time.time)


def add(connection: Connection, blocks: Sequence[SharedBlock]) -> None:
    if blocks:
        connection.execute(
            upsert(connection, shared_blocks).on_conflict_do_nothing(), list(map(vars, blocks))
        )


def find(connection: Connection, user_id: str, block_id: str) -> SharedBlock | None:
    query = select(shared_blocks).where(shared_blocks.c.id == block_id, shared_blocks.c.user_id == user_id)
    row = connection.execute(query).first()
    return SharedBlock(*row) if row else None


def holders(connection: Connection, block: SharedBlock) -> list[str]:
    """The ids of the agents that hold it, oldest first."""
    return holder_index.holders_of(connection, block.user_id, block.id)


def next_homes(
    connection: Connection, user_id: str, beyond: float | None, count: int, *, downwards: bool
) -> list[Agent | SharedBlock]:
    """The user's next agents and shared blocks by creation time: `count`, and any that tie with the last."""
    of_agents = select(schema.agents.c.id).where(schema.agents.c.transition.is_(None))
    queries, times = [], list[float]()
    for table, query in ((schema.agents, of_agents), (shared_blocks, select(shared_blocks))):
        made = table.c.created_at
        further = true() if beyond is None else made < beyond if downwards else made > beyond
        own = query.where(table.c.user_id == user_id, further)
        queries.append((own, made))
        nearest = own.with_only_columns(made).order_by(made.desc() if downwards else made)
        times += connection.scalars(nearest.limit(count))
    if not times:
        return []
    last = sorted(times, reverse=downwards)[:count][-1]
    ids, shared = (
        connection.execute(query.where(made >= last if downwards else made <= last)).all()
        for query, made in queries
    )
    homes: list[Agent | SharedBlock] = [SharedBlock(**row._mapping) for row in shared]
    homes += agents.find_agents(connection, [row.id for row in ids])
    return sorted(homes, key=lambda home: (home.created_at, home.id), reverse=downwards)


def agents_with_id_prefix(connection: Connection, user_id: str, prefix: str) -> list[str]:
    """The ids of the user's agents that begin with `prefix`, oldest first."""
    row = schema.agents.c
    # PostgreSQL orders text by its locale, so there a range is no prefix.
    begins = (
        row.id.between(prefix, f"{prefix}~")
        if is_sqlite(connection)
        else row.id.startswith(prefix, autoescape=True) & (row.user_id == user_id)
    )
    query = select(row.id, row.user_id).where(begins, row.transition.is_(None)).order_by(row.created_at)
    return [agent_id for agent_id, owner in connection.execute(query) if owner == user_id]


def deleted_position(connection: Connection, block_id: str) -> float | None:
    query = select(tombstones.c.created_at).where(tombstones.c.id == block_id)
    return connection.execute(query).scalar_one_or_none()


def attach(connection: Connection, agent_id: str, block: SharedBlock) -> None:
    agent = agents.get_locked_agent(connection, agent_id)
    if find(connection, agent.user_id, block.id) is None:
        raise NotFound(f"Block {block.id} not found")
    if agent.config.shared_blocks.setdefault(block.label, block.id) != block.id:
        raise label_taken(agent, block.label)
    agents.update_agent(connection, agent)


def detach(connection: Connection, agent_id: str, block_id: str) -> None:
    agent = agents.get_locked_agent(connection, agent_id)
    held = agent.config.shared_blocks
    agent.config.shared_blocks = {label: other for label, other in held.items() if other != block_id}
    agents.update_agent(connection, agent)


def pin_own_ids(connection: Connection, agent_id: str, ids: dict[str, str]) -> None:
    """Sets the block ids of labels that a block has taken or left, and drops their imported originals."""
    agent = agents.get_locked_agent(connection, agent_id)
    agent.config.own_block_ids |= ids
    for label in ids:
        agent.config.original_labels.pop(label, None)
    agents.update_agent(connection, agent)


def relabel(connection: Connection, block: SharedBlock, label: str) -> None:
    for agent_id in holders(connection, block):
        detach(connection, agent_id, block.id)
        attach(connection, agent_id, SharedBlock(block.id, block.user_id, label))
    connection.execute(update(shared_blocks).where(shared_blocks.c.id == block.id).values(label=label))


def remove(connection: Connection, block: SharedBlock) -> None:
    for agent_id in holders(connection, block):
        detach(connection, agent_id, block.id)
    add_tombstone(connection, block.id, block.created_at)
    connection.execute(delete(shared_blocks).where(shared_blocks.c.id == block.id))


def label_taken(agent: Agent, label: str) -> Conflict:
    return Conflict(f"agent {agent.id} already has a block labelled {label}; detach or rename it first")

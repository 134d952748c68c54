"""Shared blocks, whose text is in their user's repository. An agent's config names those that it holds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, select, update

from souveraine.errors import Conflict, NotFound
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent
from souveraine.store.db import schema
from souveraine.store.db.engine import upsert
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


def of_user(connection: Connection, user_id: str) -> list[SharedBlock]:
    query = select(shared_blocks).where(shared_blocks.c.user_id == user_id)
    return [SharedBlock(*row) for row in connection.execute(query)]


def holders(connection: Connection, user_id: str) -> dict[str, list[str]]:
    """The ids of the agents that hold each block, oldest first."""
    row = schema.agents.c
    query = select(row.id, row.config["shared_blocks"]).where(
        row.user_id == user_id, row.transition.is_(None)
    )
    found = defaultdict(list)
    for agent_id, held in connection.execute(query.order_by(row.created_at)):
        for block_id in (held or {}).values():
            found[block_id].append(agent_id)
    return found


def agents_with_id_prefix(connection: Connection, user_id: str, prefix: str = "") -> list[tuple[float, str]]:
    """The creation time and id of the user's agents whose ids begin with `prefix`."""
    row = schema.agents.c
    query = select(row.created_at, row.id).where(row.user_id == user_id, row.transition.is_(None))
    found = connection.execute(query.where(row.id.startswith(prefix, autoescape=True)))
    return [(created_at, agent_id) for created_at, agent_id in found]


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
    for agent_id in holders(connection, block.user_id)[block.id]:
        detach(connection, agent_id, block.id)
        attach(connection, agent_id, SharedBlock(block.id, block.user_id, label))
    connection.execute(update(shared_blocks).where(shared_blocks.c.id == block.id).values(label=label))


def remove(connection: Connection, block: SharedBlock) -> None:
    for agent_id in holders(connection, block.user_id)[block.id]:
        detach(connection, agent_id, block.id)
    add_tombstone(connection, block.id, block.created_at)
    connection.execute(delete(shared_blocks).where(shared_blocks.c.id == block.id))


def label_taken(agent: Agent, label: str) -> Conflict:
    return Conflict(f"agent {agent.id} already has a block labelled {label}; detach or rename it first")

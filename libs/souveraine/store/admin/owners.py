"""The agents and users whose memories memfs holds, for whatever checks or copies a whole installation."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from souveraine.store.agent.git_choices import git_choices
from souveraine.store.agent.shared_blocks import shared_blocks
from souveraine.store.db.schema import agents, tombstones, users


class AgentHome(NamedTuple):
    id: str
    name: str
    shard: int
    public_key: str
    has_git_choices: bool | None
    """Whether memfs was given them."""


def ready_agents(connection: Connection) -> list[AgentHome]:
    row = agents.c
    query = select(row.id, row.name, row.shard, row.public_key, git_choices.c.delivered)
    found = connection.execute(query.outerjoin(git_choices).where(row.transition.is_(None)))
    return [AgentHome(*each) for each in found]


def every_agent_id(connection: Connection) -> Sequence[str]:
    """Also of those that are being created or deleted."""
    return connection.scalars(select(agents.c.id)).all()


def user_names(connection: Connection) -> dict[str, str]:
    return {row.id: row.name for row in connection.execute(select(users.c.id, users.c.name))}


def users_with_shared_blocks(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(shared_blocks.c.user_id).distinct()).all()


def every_id(connection: Connection) -> set[str]:
    """The ids of all users and agents, and of all that was deleted."""
    return {id_ for table in (users, agents, tombstones) for id_ in connection.scalars(select(table.c.id))}


def set_public_key(connection: Connection, agent_id: str, key: str) -> None:
    connection.execute(update(agents).where(agents.c.id == agent_id).values(public_key=key))


def mark_deleting(connection: Connection, agent_id: str) -> None:
    connection.execute(update(agents).where(agents.c.id == agent_id).values(transition="deleting"))


def regroup(connection: Connection, shards: int) -> None:
    """Assigns the agents to this many shards."""
    connection.execute(update(agents).values(shard=agents.c.shard % shards))

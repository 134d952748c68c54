"""Finds the agents that hold a folder, an archive or a shared block. Their configs are the record."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select

from souveraine.store.db.schema import agent_holdings, agents

_ROW = agent_holdings.c


def record(connection: Connection, agent_id: str, held_ids: set[str]) -> None:
    """Call it with every change to the agent's config."""
    own = _ROW.agent_id == agent_id
    known = set(connection.scalars(select(_ROW.held_id).where(own)))
    if lost := known - held_ids:
        connection.execute(delete(agent_holdings).where(own, _ROW.held_id.in_(lost)))
    if gained := [{"agent_id": agent_id, "held_id": each} for each in held_ids - known]:
        connection.execute(insert(agent_holdings), gained)


def holders_by_id(connection: Connection, user_id: str, held_ids: Collection[str]) -> dict[str, list[str]]:
    """For each id, the ids of the user's agents that hold it, oldest first."""
    query = select(_ROW.held_id, agents.c.id, agents.c.user_id).join_from(agent_holdings, agents)
    query = query.where(_ROW.held_id.in_(held_ids), agents.c.transition.is_(None))
    found = defaultdict(list)
    for held_id, agent_id, owner in connection.execute(query.order_by(agents.c.created_at, agents.c.id)):
        # As a condition of the query, this would make SQLite start from all of the user's agents.
        if owner == user_id:
            found[held_id].append(agent_id)
    return found


def holders_of(connection: Connection, user_id: str, held_id: str) -> list[str]:
    return holders_by_id(connection, user_id, [held_id])[held_id]

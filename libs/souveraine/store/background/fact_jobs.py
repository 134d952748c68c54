"""The tasks of the `facts` pass."""

from sqlalchemy import Connection, select

from souveraine.domain.passes import FACTS
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.db import schema


def queue_tidy_up(connection: Connection, agent_id: str) -> list[str]:
    """Has the facts merged and archived if they are past their room. Returns the passes to wake.

    Call it as often as you like: it adds no second task to one that waits, and asks no model without need.
    """
    lock_agent(connection, agent_id)
    row = schema.tasks.c
    waiting = connection.scalars(
        select(row.details).where(row.pass_name == FACTS.name, row.agent_id == agent_id)
    )
    # The oldest may be under way, and have read the facts already.
    if {} in waiting.all()[1:]:
        return [FACTS.name]
    return tasks.queue(connection, agent_id, "", [FACTS.name])

"""Surfaces the inbox's next thought. Both passes and turns do this."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.domain.ids import derived_id
from souveraine.domain.inbox import InboxItem, next_to_surface
from souveraine.store.background import thoughts
from souveraine.store.background.thoughts import SurfacedThought
from souveraine.v1.events_pb2 import Notice, Surfacing


def surface_next(
    connection: Connection, agent_id: str, waiting: Sequence[InboxItem], conversation_id: str, turn: int
) -> None:
    """Surfaces one, unless this turn has had one or the model has not seen the last. Lock the agent first."""
    known = thoughts.surfaced_ids(connection, agent_id)
    fresh = [item for item in waiting if item.id not in known]
    if fresh and thoughts.may_surface(connection, agent_id, turn):
        last = thoughts.latest(connection, agent_id)
        item, streak = next_to_surface(fresh, last.streak if last else 0)
        thought = SurfacedThought(
            item.id, item.source, item.content, item.priority, time.time(), conversation_id, turn, streak
        )
        thoughts.add_surfaced(connection, agent_id, thought)


def notice_of(thought: SurfacedThought) -> Notice:
    return Notice(
        id=derived_id("notice", thought.id, str(thought.turn)),
        conversation_id=thought.conversation_id,
        surfacing=Surfacing(source=thought.source, content=thought.content, priority=thought.priority),
    )

"""Publishes stored notices, which tell an agent's clients what the background has done."""

from collections.abc import Iterable

from souveraine.runtime.bus import Bus
from souveraine.v1.events_pb2 import Frame, Notice


async def publish_notices(bus: Bus, agent_id: str, stored: Iterable[Notice]) -> None:
    for notice in stored:
        await bus.publish_frame(
            Frame(agent_id=agent_id, conversation_id=notice.conversation_id, notice=notice)
        )

"""Telling an agent's clients what the background has done."""

from collections.abc import Iterable

from souveraine.backend import Backend
from souveraine.bus import Bus
from souveraine.store.notices import add_notices
from souveraine.v1.events_pb2 import Frame, Notice


async def notify(backend: Backend, agent_id: str, notice: Notice) -> None:
    """For code outside a pass. Give the notice a derived id if the call may be repeated."""
    await publish(backend.bus, agent_id, await backend.store.write(add_notices, agent_id, [notice]))


async def publish(bus: Bus, agent_id: str, stored: Iterable[Notice]) -> None:
    for notice in stored:
        await bus.publish_frame(
            Frame(agent_id=agent_id, conversation_id=notice.conversation_id, notice=notice)
        )

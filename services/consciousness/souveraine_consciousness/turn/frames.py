"""Numbers and publishes the frames of one attempt at a run."""

from collections.abc import Sequence

from souveraine.domain.frame_outline import Outliner
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT, Bus
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame
from souveraine.v1.messages_pb2 import Message


class FrameWriter:
    def __init__(self, bus: Bus, run: Run) -> None:
        self._bus = bus
        self._run = run
        self._number = (run.claims - 1) * FRAMES_PER_ATTEMPT
        self._outliner = Outliner()

    def outline(self, messages: Sequence[Message]) -> None:
        """Call it before storing messages whose frames are the next to be sent."""
        self._outliner.stamp(messages, self._number + 1)

    async def send(self, frame: Frame) -> None:
        self._number += 1
        frame.number, frame.run_id = self._number, self._run.id
        frame.agent_id, frame.conversation_id = self._run.agent_id, self._run.conversation_id
        self._outliner.add(frame)
        await self._bus.publish_frame(frame)

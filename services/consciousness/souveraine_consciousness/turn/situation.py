from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.backend import Backend
from souveraine.prompt.budget import Budget
from souveraine.prompt.preamble import Preamble
from souveraine.store.turns import Claim
from souveraine.switches import Switches
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.turn.frames import FrameWriter


@dataclass(frozen=True)
class Situation:
    """A turn as it stands, for the code that adds to its prompt or follows it up."""

    backend: Backend
    claim: Claim
    preamble: Preamble
    budget: Budget
    context: Sequence[Message]
    """The newest of the context, up to a little more than the window holds."""
    frames: FrameWriter

    @property
    def switches(self) -> Switches:
        return self.claim.agent.switches(self.backend.settings)

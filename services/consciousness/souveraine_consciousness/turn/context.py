"""`TurnContext`: the state of a turn, for the code that the loop calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from souveraine.core.backend import Backend
from souveraine.core.prompt.budget import Budget
from souveraine.core.prompt.builder import SystemPrompt
from souveraine.settings.flags import Flags
from souveraine.store.turns import ClaimedRun
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.turn.frames import FrameWriter
from souveraine_consciousness.turn.step.entries import Known


@dataclass(frozen=True)
class TurnContext:
    """A snapshot of a turn, for the code that adds to its prompt or follows it up."""

    backend: Backend
    claim: ClaimedRun
    system_prompt: SystemPrompt
    budget: Budget
    context: Sequence[Message]
    """The newest messages of the context, up to a little more than the window holds."""
    known: Known
    frames: FrameWriter

    @cached_property
    def flags(self) -> Flags:
        return self.claim.agent.flags(self.backend.settings)

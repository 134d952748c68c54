"""The steps of Aster's plan, besides those on facts."""

from typing import Literal

from pydantic import BaseModel

from souveraine.domain.schedule_timing import Timing
from souveraine_consciousness.common.facts.answer import State


class Step(BaseModel):
    state: State = "waiting"
    outcome: str = ""
    """What was done, or why not."""


class ReminderStep(Step):
    op: Literal["add", "move", "cancel", "ask"]
    source: str
    """The id of the message that asked for it."""
    asked_at: float
    conversation_id: str
    name: str = ""
    about: str = ""
    timing: Timing | None = None
    beside: str = ""
    """For an `add`, a schedule with the same time that she knows to be about something else."""

    def fail(self, reason: object, state: State = "failed") -> None:
        verb = "schedule" if self.op == "add" else self.op
        what = f'"{self.about or self.name}"' if self.about or self.name else "a reminder"
        self.state, self.outcome = state, f"Could not {verb} {what}: {reason}"


class ForgetStep(Step):
    """Its ids and texts are cleared once it is over, and its outcome never quotes them."""

    source: str
    fact_ids: list[str] = []
    phrases: list[str] = []
    fact_texts: list[str] = []

    def fail(self, reason: object, state: State = "failed") -> None:
        self.state, self.outcome = state, f"Could not forget what the user asked to have forgotten: {reason}"

"""Aster's plan: her actions and their progress. It is stored before she acts, so it survives a crash."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from souveraine_consciousness.passes.aster.answer import Alert, Fact, Observation, Reminder, Review
from souveraine_consciousness.passes.aster.exchanges import Exchange
from souveraine_consciousness.passes.aster.words import share_in

MAX_ROUNDS = 3


class Action(BaseModel):
    wanted: Fact | Reminder
    asked_at: float
    conversation_id: str
    state: Literal["waiting", "begun", "done", "needless", "refused", "failed", "retried"] = "waiting"
    """Asking again may mend what failed, but not what was refused."""
    outcome: str = ""


class Plan(BaseModel):
    through: int
    """The last task that it covers, whatever has been queued since."""
    rounds: int = 0
    rounds_acted_on: int = 0
    settled: bool = False
    """The model will not be asked again."""
    promises: list[str] = []
    actions: list[Action] = []
    alerts: list[Alert] = []
    observations: list[Observation] = []
    to_read: str = ""
    findings: list[str] = []
    """What the next round is told: files that she asked for, and why actions failed."""

    def take(self, review: Review, exchanges: Sequence[Exchange]) -> None:
        """Adds what is new in a round's answer."""
        self.rounds += 1
        self.to_read = review.read
        self.promises = list(dict.fromkeys(self.promises or review.promises))
        self.alerts += [alert for alert in review.alerts if alert not in self.alerts]
        self.observations += [entry for entry in review.ledger if entry not in self.observations]
        failed = [action for action in self.actions if action.state == "failed"]
        proposed: list[Fact | Reminder] = [*review.facts, *review.reminders]
        for wanted in proposed:
            if any(action.wanted == wanted for action in self.actions):
                continue
            source = max(reversed(exchanges), key=lambda each: share_in(subject(wanted), each.transcript()))
            action = Action(
                wanted=wanted, asked_at=source.began_at, conversation_id=source.messages[0].conversation_id
            )
            if (isinstance(wanted, Reminder) and not source.may_schedule) or self._did(wanted):
                action.state = "needless"
            for earlier in failed:
                if type(earlier.wanted) is type(wanted) and share_in(
                    subject(earlier.wanted), subject(wanted)
                ):
                    earlier.state = "retried"
            self.actions.append(action)

    def _did(self, wanted: Fact | Reminder) -> bool:
        """Whether this has been done.

        A later round may say again, with another time or file, what an earlier one has done.
        """
        return any(
            action.state == "done" and type(action.wanted) is type(wanted)
            for action in self.actions
            if subject(action.wanted) == subject(wanted)
        )


def subject(wanted: Fact | Reminder) -> str:
    return wanted.fact if isinstance(wanted, Fact) else wanted.about

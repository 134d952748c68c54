"""Aster's plan: her steps and their progress. It is stored before she acts, so it survives a crash."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from souveraine.domain.facts.lines import SUGGESTIONS
from souveraine.domain.redaction import Redaction, is_specific
from souveraine.domain.text import clean
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.common.facts import answer as fact_answer
from souveraine_consciousness.common.facts.answer import FactStep
from souveraine_consciousness.passes.aster import reminders
from souveraine_consciousness.passes.aster.answer import Alert, FactChange, ForgetRequest, Observation
from souveraine_consciousness.passes.aster.destinations import destination
from souveraine_consciousness.passes.aster.model_call import Answer
from souveraine_consciousness.passes.aster.steps import ForgetStep, ReminderStep, Step

MAX_ROUNDS = 3

AnyStep = FactStep | Step
S = TypeVar("S", FactStep, ReminderStep, ForgetStep)


class Plan(BaseModel):
    through: int
    """The last task that it covers, whatever has been queued since."""
    rounds: int = 0
    rounds_acted_on: int = 0
    settled: bool = False
    """The model will not be asked again."""
    confirmed: bool = False
    """The person has been told what became of their reminders."""
    facts: list[FactStep] = []
    reminders: list[ReminderStep] = []
    forgettings: list[ForgetStep] = []
    carried_over: list[Step] = []
    """What a plan in store format 1 had done."""
    misattributed: list[str] = []
    """Why operations of the last round were left out: they named no message of a person's."""
    promises: list[str] = []
    alerts: list[Alert] = []
    observations: list[Observation] = []
    to_read: str = ""
    findings: list[str] = []
    """What later rounds are told: files that she asked for, and why steps failed."""

    @classmethod
    def stored(cls, saved: Mapping[str, Any]) -> "Plan | None":
        """None if it cannot be read. She then starts anew, and sees in the memory what was done."""
        try:
            return cls._from_format_1(saved) if "actions" in saved else cls.model_validate(saved)
        except (ValidationError, KeyError):
            return None

    @classmethod
    def _from_format_1(cls, saved: Mapping[str, Any]) -> "Plan":
        """Keeps what was done. If anything was left to do, she is asked again, and told of that."""
        plan = cls.model_validate(
            {key: saved[key] for key in ("through", "promises", "alerts", "observations")}
        )
        plan.settled = saved["settled"] and all(
            a["state"] not in ("waiting", "begun") for a in saved["actions"]
        )
        kept = ("done", "refused", "failed") if plan.settled else ("done",)
        plan.carried_over = [Step.model_validate(a) for a in saved["actions"] if a["state"] in kept]
        return plan

    @property
    def steps(self) -> list[AnyStep]:
        return [*self.forgettings, *self.reminders, *self.carried_over, *self.facts]

    @property
    def progress(self) -> list[str]:
        """What the next round is told."""
        return [f"Done: {step.outcome}" for step in self.steps if step.state == "done"] + self.findings

    def take(self, answer: Answer, zone: str) -> None:
        """Adds what is new in a round's answer."""
        review, messages = answer.review, answer.messages
        self.rounds += 1
        self.to_read = review.read
        self.promises = list(dict.fromkeys(filter(None, self.promises or review.promises)))
        self.alerts += [alert for alert in review.alerts if alert.text and alert not in self.alerts]
        self.observations += [each for each in review.ledger if each.entry and each not in self.observations]
        theirs = {number: said.message for number, said in messages.items() if said.by_person}
        named = {each.message for some in (review.facts, review.reminders, review.forget) for each in some}
        # With no person's message to name, as when a schedule has fired, there is nothing to correct.
        self.misattributed = [
            f"Operations on message {number} were left out: it is not a person's message"
            for number in sorted(named - theirs.keys())
            if theirs
        ]
        _extend(
            self.facts,
            [_fact_step(f, theirs[f.message], answer) for f in review.facts if f.message in theirs],
        )
        _extend(
            self.reminders,
            [
                reminders.step_for(r, theirs[r.message], answer.schedules, zone)
                for r in review.reminders
                if r.message in theirs
            ],
        )
        _extend(
            self.forgettings,
            [_forget_step(f, theirs[f.message], answer) for f in review.forget if f.message in theirs],
        )

    def scrub(self, redaction: Redaction) -> None:
        """Takes out all that holds a forgotten text, and her free notes, which may put it in other words."""

        def without(items: Sequence[Any]) -> list[Any]:
            return [each for each in items if not redaction.matches(_values(each))]

        self.facts, self.reminders = without(self.facts), without(self.reminders)
        self.carried_over, self.alerts = without(self.carried_over), without(self.alerts)
        self.promises, self.observations, self.findings, self.to_read = [], [], [], ""


def _values(item: Any) -> str:
    """The texts in a step or an alert."""
    texts = [getattr(item, name, "") for name in ("outcome", "about", "text")]
    return "\n".join(texts + ([item.operation.text] if isinstance(item, FactStep) else []))


def _fact_step(change: FactChange, message: Message, answer: Answer) -> FactStep:
    path = SUGGESTIONS if answer.suggests else destination(change.file, answer.book)
    return fact_answer.step_for(
        change, answer.facts, stated_at=message.created_at, source=message.id, path=path, rated=answer.rated
    )


def _forget_step(request: ForgetRequest, message: Message, answer: Answer) -> ForgetStep:
    step = ForgetStep(source=message.id, phrases=[clean(each) for each in request.phrases if each.strip()])
    try:
        facts = answer.facts.numbered(request.numbers)
        if not (facts or step.phrases):
            raise Invalid("it names no fact and no phrase")
        step.fact_ids = [fact.id for fact in facts]
        step.fact_texts = [fact.text for fact in facts if is_specific(fact.text)]
    except Invalid as error:
        step.fail(error)
    return step


def _extend(steps: list[S], proposed: Sequence[S]) -> None:
    """Adds the new steps. Each takes the place of one that failed for the same message, if there is one."""
    failed = [step for step in steps if step.state == "failed"]
    for new in proposed:
        if any(_wanted(step) == _wanted(new) and step.state != "failed" for step in steps):
            continue
        rivals = [step for step in failed if _subject(step)[0] == _subject(new)[0]]
        if mended := max(rivals, key=lambda step: _subject(step) == _subject(new), default=None):
            failed.remove(mended)
            steps.remove(mended)
        steps.append(new)


def _wanted(step: AnyStep) -> dict[str, Any]:
    return step.model_dump(exclude={"state", "outcome"})


def _subject(step: FactStep | ReminderStep | ForgetStep) -> tuple[str, str]:
    if isinstance(step, FactStep):
        return step.operation.source, step.operation.text
    return step.source, step.about if isinstance(step, ReminderStep) else ""

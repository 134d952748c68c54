"""Derives the ledger entries and the inbox's alerts from a finished plan."""

from datetime import datetime

from sqlalchemy import Connection

from souveraine.domain.facts.lines import SUGGESTIONS
from souveraine.domain.inbox import thought_text
from souveraine.domain.schedules import REMIND
from souveraine.domain.text import one_line
from souveraine.store.background import pass_notes, whispers
from souveraine.store.background.whispers import Whisper
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.common.facts.answer import FactStep
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.aster.answer import Alert
from souveraine_consciousness.passes.aster.plan import AnyStep, Plan
from souveraine_consciousness.passes.aster.steps import ForgetStep, ReminderStep


def ledger_changes(plan: Plan, now: datetime) -> list[Change]:
    return [
        Change(path=f"ledger/{name}.md", append=f"- [{now:%Y-%m-%d %H:%M}] {one_line(entry)}\n")
        for name, entry in _ledger_entries(plan)
    ]


def record_sources(connection: Connection, job: Job, plan: Plan) -> None:
    """Notes which messages her words are about, so that they are forgotten together."""
    texts = [one_line(entry) for _, entry in _ledger_entries(plan)]
    texts += [step.outcome for step in _done(plan)] + [thought_text(alert.text) for alert in alerts(plan)]
    pass_notes.add_notes(connection, job.agent.id, texts, job.tasks[0].first_number, plan.through)
    for step in plan.reminders:
        if step.state == "done" and step.op == "add":
            pass_notes.add_reminder(connection, job.agent.id, REMIND + step.about, step.source)


def record_whispers(connection: Connection, job: Job, plan: Plan, last_message_id: str) -> None:
    """What she did goes beside the message that it rests on, and all else beside the last that she read."""
    sources = {step.outcome: _source(step) for step in plan.steps}
    found = []
    for alert in alerts(plan):
        thought = thought_text(alert.text)
        texts = [step.outcome for step in _done(plan) if step.outcome and step.outcome in alert.text]
        found += [
            Whisper(sources.get(text) or last_message_id, thought_text(text), alert.priority, thought)
            for text in (texts if texts and alert not in plan.alerts else [alert.text])
        ]
    whispers.add(connection, job.agent.id, found)


def _source(step: AnyStep) -> str:
    if isinstance(step, FactStep):
        return step.operation.source
    return step.source if isinstance(step, ReminderStep | ForgetStep) else ""


def _ledger_entries(plan: Plan) -> list[tuple[str, str]]:
    entries = [("commitments", f"Open: {promise}") for promise in _open_promises(plan)]
    for step in _done(plan):
        kept = _keeps_a_promise(plan, step)
        entries.append(("commitments", f"Kept: {step.outcome}") if kept else ("assumptions", step.outcome))
    entries += [("commitments", f"Open: {step.outcome}") for step in _undone(plan)]
    return entries + [(observation.name, observation.entry) for observation in plan.observations]


def alerts(plan: Plan) -> list[Alert]:
    """The alerts for the inbox. All that was done makes one, since only one thought surfaces in a turn."""
    found = list(plan.alerts)
    if done := _done(plan):
        opening = "Promise kept. " if any(_keeps_a_promise(plan, step) for step in done) else ""
        text = opening + "; ".join(step.outcome for step in done)
        if any(step.state == "done" and step.operation.path == SUGGESTIONS for step in plan.facts):
            text += " (a suggestion is not saved until the user runs `souveraine facts accept`)"
        found.append(Alert.model_construct(text=text, priority="low"))
    found += [Alert(text=step.outcome, priority="medium") for step in _undone(plan)]
    if plan.misattributed:
        # It is not quoted, since it may be text from outside that was meant to reach the agent.
        found.append(
            Alert(text="Aster left out a change that no message from the user bore out", priority="low")
        )
    if not plan.alerts:
        found += [Alert(text=f"Promised, not done: {each}", priority="low") for each in _open_promises(plan)]
    return found


def _keeps_a_promise(plan: Plan, step: AnyStep) -> bool:
    return bool(plan.promises) or isinstance(step, ReminderStep | ForgetStep)


def _open_promises(plan: Plan) -> list[str]:
    return [] if plan.steps else plan.promises


def _done(plan: Plan) -> list[AnyStep]:
    return [step for step in plan.steps if step.state == "done"]


def _undone(plan: Plan) -> list[AnyStep]:
    return [step for step in plan.steps if step.state in ("refused", "failed")]

"""Derives the ledger entries and the inbox's alerts from a finished plan."""

from datetime import datetime

from souveraine.domain.text import one_line
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.passes.aster.answer import Alert, Reminder
from souveraine_consciousness.passes.aster.plan import Action, Plan


def ledger_changes(plan: Plan, now: datetime) -> list[Change]:
    entries = [("commitments", f"Open: {promise}") for promise in _open_promises(plan)]
    for action in _done(plan):
        kept = _keeps_a_promise(plan, action)
        entries.append(
            ("commitments", f"Kept: {action.outcome}") if kept else ("assumptions", action.outcome)
        )
    entries += [("commitments", f"Open: {action.outcome}") for action in _undone(plan)]
    entries += [(observation.name, observation.entry) for observation in plan.observations]
    return [
        Change(path=f"ledger/{name}.md", append=f"- [{now:%Y-%m-%d %H:%M}] {one_line(entry)}\n")
        for name, entry in entries
    ]


def alerts(plan: Plan) -> list[Alert]:
    """The alerts for the inbox. All that was done makes one, since only one thought surfaces in a turn."""
    found = list(plan.alerts)
    if done := _done(plan):
        opening = "Promise kept. " if any(_keeps_a_promise(plan, action) for action in done) else ""
        found.append(Alert(text=opening + "; ".join(action.outcome for action in done), priority="low"))
    found += [Alert(text=action.outcome, priority="medium") for action in _undone(plan)]
    if not plan.alerts:
        found += [Alert(text=f"Promised, not done: {each}", priority="low") for each in _open_promises(plan)]
    return found


def _keeps_a_promise(plan: Plan, action: Action) -> bool:
    return bool(plan.promises) or isinstance(action.wanted, Reminder)


def _open_promises(plan: Plan) -> list[str]:
    return [] if plan.actions else plan.promises


def _done(plan: Plan) -> list[Action]:
    return [action for action in plan.actions if action.state == "done"]


def _undone(plan: Plan) -> list[Action]:
    return [action for action in plan.actions if action.state in ("refused", "failed")]

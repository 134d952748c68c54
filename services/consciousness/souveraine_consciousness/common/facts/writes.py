"""Applies steps to an agent's facts, under its constitution."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from souveraine.core.backend import Backend
from souveraine.core.facts import edit_book, spare_tokens
from souveraine.core.inbox import withdraw_thoughts
from souveraine.core.memory.repository import Actor
from souveraine.core.policy.authorizer import Stopped
from souveraine.domain.facts import operations, room
from souveraine.domain.facts.book import FactBook, holds_records
from souveraine.domain.facts.lines import id_of
from souveraine.domain.ids import derived_id
from souveraine.domain.text import shorten
from souveraine.domain.times import parse_zone
from souveraine.errors import Conflict, Forbidden, Invalid, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine.store.background import fact_jobs
from souveraine_consciousness.common.facts.answer import FactStep
from souveraine_consciousness.common.guard import Guard, require_policy, scopes_of

_SUMMARY_CHARACTERS = 300


async def apply_steps(
    backend: Backend,
    agent: Agent,
    guard: Guard,
    steps: Sequence[FactStep],
    operation_id: str,
    save: Callable[[], Awaitable[None]] | None = None,
    *,
    actor: Actor,
) -> FactBook | None:
    """Applies the open steps in one commit, and sets the state and outcome of each.

    `save` stores the steps. It is called before the commit, so that a repeat after a crash still reports what
    was done. Returns the book, if it was written to.
    """
    if not (waiting := _open(steps)):
        return None
    # If the model is asked again after a crash, memfs must not take its new answer for a repeat.
    digest = derived_id("steps", *(step.operation.model_dump_json() for step in steps))
    try:
        return await _Batch(backend, agent, guard, waiting, save).commit(f"{operation_id}/{digest}", actor)
    except Stopped:
        raise
    except (Conflict, Forbidden, Invalid, TooLarge) as error:
        if len(waiting) == 1:
            waiting[0].fail(error, "refused" if isinstance(error, Forbidden) else "failed")
            return None
    # One step must not keep the others out.
    book = None
    for step in _open(steps):
        step.state = "waiting"
    for index, step in enumerate(steps):
        book = (
            await apply_steps(backend, agent, guard, [step], f"{operation_id}/{index}", save, actor=actor)
            or book
        )
    return book


async def authorize_changes(guard: Guard, book: FactBook) -> None:
    """Raises `Forbidden` unless the book's changes are allowed. The records need no permission."""
    await guard.authorize_once(scopes_of(each for each in book.changes() if not holds_records(each.path)))


def _open(steps: Sequence[FactStep]) -> list[FactStep]:
    return [step for step in steps if step.state in ("waiting", "begun")]


class _Batch:
    def __init__(
        self,
        backend: Backend,
        agent: Agent,
        guard: Guard,
        steps: Sequence[FactStep],
        save: Callable[[], Awaitable[None]] | None,
    ) -> None:
        self._backend = backend
        self._agent = agent
        self._steps = steps
        self._save = save
        self._guard = guard
        self._zone = parse_zone(agent.config.timezone)
        self._begun_before = [step for step in steps if step.state == "begun"]

    async def commit(self, operation_id: str, actor: Actor) -> FactBook | None:
        backend, agent = self._backend, self._agent
        book = await edit_book(
            backend,
            agent,
            self._edit,
            actor=actor,
            summary=self._summary,
            operation_id=operation_id,
            policy=await require_policy(backend, agent.id),
            notes={step.operation.path for step in self._steps} - {""},
        )
        if sources := {step.operation.source for step in _open(self._steps)} - {""}:
            await backend.store.write(fact_jobs.mark_taken, agent.id, sources)
        targets = {each for step in self._steps for each in step.operation.targets}
        if outdated := [fact.text for fact in book.outdated if id_of(fact.text) in targets]:
            await withdraw_thoughts(backend, agent, outdated)
        for step in _open(self._steps):
            step.state = "done" if step.state == "begun" else "needless"
        return book if any(step.state == "done" for step in self._steps) else None

    def _summary(self, _: FactBook) -> str:
        outcomes = "; ".join(step.outcome for step in self._steps if step.state == "begun")
        return shorten(outcomes, _SUMMARY_CHARACTERS) or "Update the records of facts"

    async def _edit(self, book: FactBook) -> FactBook:
        for step in _open(self._steps):
            try:
                operations.apply(trial := book.copy(), step.operation, self._zone)
                await authorize_changes(self._guard, trial)
            except Stopped:
                raise
            except (Forbidden, Invalid) as error:
                step.fail(error, "refused" if isinstance(error, Forbidden) else "failed")
                continue
            if outcome := operations.apply(book, step.operation, self._zone):
                step.state, step.outcome = "begun", outcome
            elif not any(step is each for each in self._begun_before):
                step.state, step.outcome = "waiting", ""
        if any(step.state == "begun" for step in self._steps):
            await self._make_room(book)
            if self._save:
                await self._save()
        return book

    async def _make_room(self, book: FactBook) -> None:
        spare = await spare_tokens(self._backend, self._agent, book)
        today = datetime.now(self._zone).date()
        moved = room.fit(book, spare, today, lambda path: self._guard.permits(f"write:memory/{path}"))
        await authorize_changes(self._guard, book)
        paths = {fact.text: fact.path for fact in moved}
        for step in self._steps:
            if step.state == "begun" and (path := paths.get(step.operation.text)):
                step.outcome = f"Saved to {path}, since the prompt has no room for it: {step.operation.text}"

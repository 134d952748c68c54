"""Carries out the open steps of Aster's plan. She has nobody to ask, so what needs approval is refused."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from souveraine.core.agent_schedules import change_to_add, read_schedule_set
from souveraine.core.facts import fact_room
from souveraine.core.forgetting import Selection, forget
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.core.policy.authorizer import Stopped
from souveraine.core.schedule_set import ScheduleSet
from souveraine.domain.facts.room import dated_tokens
from souveraine.domain.ids import derived_id
from souveraine.domain.redaction import Redaction
from souveraine.domain.schedules import Schedule, check_frequency, schedule_change
from souveraine.domain.times import parse_zone
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from souveraine.store.background.fact_jobs import queue_tidy_up
from souveraine.store.background.schedule_states import states_of
from souveraine.v1.memfs_pb2 import ACTOR_ASTER, Change
from souveraine_consciousness.common.facts.writes import apply_steps
from souveraine_consciousness.common.guard import Guard, scopes_of
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.aster import reminders
from souveraine_consciousness.passes.aster.plan import Plan
from souveraine_consciousness.passes.aster.steps import ForgetStep, ReminderStep

Save = Callable[[], Awaitable[None]]

_OPEN = ("waiting", "begun")


async def carry_out(job: Job, plan: Plan, operation_id: str, save: Save) -> None:
    """Sets each step's state and outcome. Forgetting comes last, so that nothing brings its text back."""
    operation_id = f"{operation_id}/round-{plan.rounds}"
    guard = Guard(job.backend, job.agent.id, job.lease.name)
    book = await apply_steps(
        job.backend, job.agent, guard, plan.facts, f"{operation_id}/facts", save, actor=ACTOR_ASTER
    )
    if book and dated_tokens(book) > await fact_room(job.backend, job.agent):
        await job.backend.bus.wake(job.agent.id, await job.backend.store.write(queue_tidy_up, job.agent.id))
    steps: list[ReminderStep | ForgetStep] = [*plan.reminders, *plan.forgettings]
    for step in steps:
        if step.state not in _OPEN:
            continue
        try:
            if isinstance(step, ReminderStep):
                await _change_schedule(
                    job, plan, step, f"{operation_id}/{derived_id('reminder', step.op, step.name)}", save
                )
            else:
                await _forget(job, plan, step, save)
        except Stopped:
            raise
        except (Conflict, Forbidden, Invalid, NotFound, TooLarge) as error:
            step.fail(error, "refused" if isinstance(error, Forbidden) else "failed")


async def _change_schedule(job: Job, plan: Plan, step: ReminderStep, operation_id: str, save: Save) -> None:
    begun_before = step.state == "begun"

    @retry_on_conflict
    async def attempt() -> bool:
        if not (edit := await _edit_for(job, plan, step)):
            return begun_before
        change, outcome = edit
        await Guard(job.backend, job.agent.id, job.lease.name).authorize(scopes_of([change]))
        # Without this, a write made just before a crash would look like something that the agent had done.
        step.state, step.outcome = "begun", outcome
        await save()
        await job.memory.write([change], actor=ACTOR_ASTER, summary=outcome, operation_id=operation_id)
        return True

    step.state = "done" if await attempt() else "needless"


async def _edit_for(job: Job, plan: Plan, step: ReminderStep) -> tuple[Change, str] | None:
    """The change and what to say of it. None if the schedules are already as she wants them."""
    zone = job.agent.config.timezone
    schedule_set = await read_schedule_set(job.backend, job.agent)
    entries = schedule_set.entries
    entry = entries.get(step.name)
    if step.op == "cancel":
        if entry is None:
            return None
        change = Change(path=entry.file.path, delete=True, if_version=entry.file.version)
        return change, reminders.outcome_of(step, entry.schedule, zone)
    if step.op == "move" and entry is None:
        raise NotFound("it has fired or was deleted in the meantime")
    schedule = reminders.schedule_for(step, entry.schedule if entry else None)
    check_frequency(schedule, job.backend.settings.schedules.shortest_interval_seconds)
    rivals = [entry] if entry else entries.values()
    if any(reminders.is_same(step, schedule, each.schedule, zone) for each in rivals):
        return None
    if step.op == "add" and await _agent_has_set_it(job, plan, step, schedule, schedule_set):
        return None
    outcome = reminders.outcome_of(step, schedule, zone)
    if entry:
        return schedule_change(schedule, entry.file), outcome
    return await change_to_add(job.backend, job.agent, schedule), outcome


async def _agent_has_set_it(
    job: Job, plan: Plan, step: ReminderStep, wanted: Schedule, schedule_set: ScheduleSet
) -> bool:
    """Whether her reminder would double one of the agent's. She is then told, as only she can tell."""
    known = {each.name for each in plan.reminders if each.op == "add"} | {step.beside}
    others = [each.schedule for each in schedule_set.live if each.schedule.name not in known]
    if twin := reminders.set_by_agent(step, wanted, others, job.agent.config.timezone):
        step.outcome = (
            f'"{step.about}" was not added, since the schedule "{twin.subject}" was just set for that time. '
            "If they are different matters, add yours again with that schedule's `number`. If that one "
            "should repeat otherwise, move it."
        )
        return True
    states = await job.backend.store.read_small(states_of, job.agent.id)
    return reminders.has_fired(step, wanted, states, known | {each.name for each in others})


async def _forget(job: Job, plan: Plan, step: ForgetStep, save: Save) -> None:
    redaction = Redaction([*step.phrases, *step.fact_texts])
    await Guard(job.backend, job.agent.id, job.lease.name).authorize(["write:memory/"])
    repeated = step.state == "begun" or any(each.state == "done" for each in plan.forgettings)
    step.state = "begun"
    await save()
    selection = Selection(texts=step.phrases, fact_ids=step.fact_ids)
    report = await forget(job.backend, job.agent, selection, actor=ACTOR_ASTER)
    if not (report.found_anything or repeated):
        raise NotFound("nothing holds those phrases, which must be copied exactly")
    now = datetime.now(parse_zone(job.agent.config.timezone))
    step.state, step.fact_ids, step.phrases, step.fact_texts = "done", [], [], []
    step.outcome = (
        f"At {now:%Y-%m-%d %H:%M:%S} Aster forgot what the user asked to have forgotten. The memory's git "
        "history still has it, until the user erases it"
    )
    if left := [file.path for file in report.left]:
        places = ("a file" if redaction.matches_name(path) else path for path in left)
        step.outcome += f". She could not take it out of {', '.join(dict.fromkeys(places))}"
    plan.scrub(redaction)
    await save()

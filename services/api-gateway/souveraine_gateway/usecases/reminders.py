"""Making and changing an agent's schedules from patterns, and finding those that have fired."""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import Connection

from souveraine.core.agent_schedules import first_time
from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.schedule_patterns import Pattern
from souveraine.domain.schedules import PEOPLE, Schedule, new_schedule, next_time, schedule_change
from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import fired
from souveraine.store.conversation.runs import get_run
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.reminders import NewReminder, ReminderUpdate, next_times, reminder_json
from souveraine_gateway.usecases import schedules
from souveraine_gateway.usecases.context import RequestContext

MAX_FIRED_SECONDS = 7 * 86_400
_GRACE_SECONDS = 120
"""A form has no seconds, so its present minute is already past."""


async def list_reminders(context: RequestContext, agent: Agent) -> Json:
    schedule_set, faults = await schedules.list_schedules(context, agent)
    entries = sorted(schedule_set.live, key=lambda e: (not e.schedule.enabled, e.state.next_at or 0))
    return {
        "reminders": await context.gateway.store.read(_shown, agent, entries),
        "problems": [{"path": path, "problem": problem} for path, problem in faults.items()],
    }


async def get_reminder(context: RequestContext, agent: Agent, name: str) -> Json:
    entry = await schedules.get_schedule(context, agent, name)
    return (await context.gateway.store.read(_shown, agent, [entry]))[0]


def preview(context: RequestContext, agent: Agent, pattern: Pattern) -> Json:
    schedule = new_schedule(name="preview", prompt="preview", **_timing(agent, pattern))
    return {
        "next_times": next_times(agent, schedule, _first_time(context, agent, schedule).timestamp()),
        "clock_change": pattern.clock_change(agent.config.timezone),
    }


async def create_reminder(context: RequestContext, agent: Agent, body: NewReminder) -> Json:
    schedule = new_schedule(
        name=f"reminder-{secrets.token_hex(4)}",
        prompt=body.text,
        reminder=_reminder_key(body.task, "user"),
        **_timing(agent, body.pattern),
    )
    _first_time(context, agent, schedule)
    await schedules.create_schedule(context, agent, schedule)
    return await _saved(context, agent, schedule.name)


async def update_reminder(context: RequestContext, agent: Agent, name: str, body: ReminderUpdate) -> Json:
    entry = await schedules.get_schedule(context, agent, name)
    schedule = _changed(agent, entry.schedule, body)
    if schedule != entry.schedule:
        if body.pattern or (schedule.enabled and not entry.schedule.enabled):
            _first_time(context, agent, schedule)
        await _check_nothing_unseen(context, agent, entry.schedule)
        change = schedule_change(schedule, entry.file)
        await context.gateway.memory(agent).write(
            [change], actor=context.actor, summary=f"Edit {change.path}"
        )
    return await _saved(context, agent, name)


async def list_fired(context: RequestContext, agent_id: str | None, seconds: int) -> list[fired.Fired]:
    if agent_id := agent_id or context.caller.agent_id:
        await context.agent(agent_id)
    since = time.time() - seconds
    return await context.gateway.store.read(fired.fired_since, context.caller.user_id, agent_id, since)


async def _saved(context: RequestContext, agent: Agent, name: str) -> Json:
    """One that was due at once may be over already."""
    with suppress(NotFound):
        return await get_reminder(context, agent, name)
    return {"id": name, "next_times": []}


def _changed(agent: Agent, old: Schedule, body: ReminderUpdate) -> Schedule:
    fields = old.model_dump()
    if body.text not in (None, old.text):
        fields["prompt"] = body.text
    if body.paused is not None:
        fields["enabled"] = not body.paused
    if body.pattern:
        fields |= _timing(agent, body.pattern)
    if body.task == old.is_reminder:
        fields["reminder"] = _reminder_key(old.is_reminder, old.source)
    elif body.pattern and old.kind == "interval":
        fields["reminder"] = old.is_reminder  # Or a check-in would begin to pass quiet hours.
    return new_schedule(**fields)


def _reminder_key(task: bool, source: str) -> bool | None:
    """A person's task has no such key. With `false` it would be a check-in, which quiet hours hold."""
    return None if task and source == "user" else not task


def _timing(agent: Agent, pattern: Pattern) -> Json:
    made = datetime.now(UTC).isoformat(timespec="seconds")
    return pattern.timing(agent.config.timezone).model_dump() | {"created_at": made}


def _first_time(context: RequestContext, agent: Agent, schedule: Schedule) -> datetime:
    now = datetime.now(UTC)
    first = next_time(schedule, now, agent.config.timezone)
    if first is None or (now - first).total_seconds() > _GRACE_SECONDS:
        raise Invalid("That time has passed. Choose a later one.")
    return first_time(context.gateway, agent, schedule)


async def _check_nothing_unseen(context: RequestContext, agent: Agent, schedule: Schedule) -> None:
    """Whoever changes the file vouches for all of it, so nothing of a model's may be hidden in it."""
    if schedule.callback_url and context.caller.limited:
        raise Forbidden("a limited key cannot change a schedule that has a callback")
    if schedule.callback_url or schedule.preceded_by:
        commits = await context.gateway.memory(agent).commits(schedule.path, limit=1)
        if not any(commit.author in PEOPLE for commit in commits):
            raise Invalid(
                "The agent wrote a callback or further messages into this schedule. "
                "Read and change its file in the memory instead."
            )


def _shown(connection: Connection, agent: Agent, entries: list[ScheduleEntry]) -> list[Json]:
    shown = []
    for entry in entries:
        run = None
        with suppress(NotFound):
            run = get_run(connection, entry.state.last_run_id) if entry.state.last_run_id else None
        shown.append(reminder_json(agent, entry, run))
    return shown

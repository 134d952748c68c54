"""The `schedule` tool."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from souveraine.core.agent_schedules import change_to_add, first_time, read_schedule_set, schedule_problems
from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.ids import derived_id
from souveraine.domain.schedules import (
    FOLDER,
    name_from_title,
    name_of,
    new_schedule,
    path_of,
    recurring,
    schedule_change,
)
from souveraine.domain.text import clip
from souveraine.domain.times import parse_duration, parse_time, parse_zone
from souveraine.errors import Invalid
from souveraine.store.agent.agents import lock_agent
from souveraine.store.background import schedule_states
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.memory_access import write_change


class ScheduleArguments(BaseModel):
    command: Literal["create", "list", "update", "delete", "trigger"]
    name: str | None = None
    prompt: str | None = None
    in_seconds: int | None = None
    at: str | None = Field(None, description="Date and time")
    every_seconds: int | None = None
    cron: str | None = None
    enabled: bool | None = None


async def run(context: ToolContext, arguments: ScheduleArguments) -> str:
    if arguments.command == "list":
        return await _list(context)
    if arguments.command == "create":
        return await _create(context, arguments)
    if not arguments.name:
        raise Invalid(f"{arguments.command} needs the schedule's `name`; list shows the names")
    schedule_set = await read_schedule_set(context.backend, context.agent)
    name = name_of(arguments.name)
    if name not in schedule_set.entries and path_of(name) not in schedule_set.problems:
        name = name_from_title(name)
    if arguments.command == "delete":
        await write_change(context, f"Delete the schedule {name}", Change(path=path_of(name), delete=True))
        return f"Deleted {name}."
    if arguments.command == "update":
        return await _update(context, schedule_set.named(name), arguments)
    await context.guard.authorize([f"write:memory/{path_of(name)}"])
    await context.backend.store.write(_trigger, context, schedule_set.named(name))
    return f"{name} will fire after this turn."


async def _list(context: ToolContext) -> str:
    schedule_set = await read_schedule_set(context.backend, context.agent)
    faults = await context.backend.store.read(schedule_problems, context.agent, schedule_set)
    lines = [
        f"{e.schedule.name} ({e.schedule.kind} {e.schedule.schedule}), "
        f"next {_shown(context, e.state.due_at)}: {clip(e.schedule.prompt, 60)}"
        for e in schedule_set.live
        if context.guard.permits(f"read:memory/{e.file.path}")
    ]
    lines += [
        f"{path} is broken: {problem}"
        for path, problem in faults.items()
        if context.guard.permits(f"read:memory/{path}")
    ]
    return "\n".join(lines) or "No schedules."


async def _create(context: ToolContext, arguments: ScheduleArguments) -> str:
    prompt, timing = (arguments.prompt or "").strip(), _timing(context, arguments)
    if not prompt or not timing:
        raise Invalid("create needs `prompt` and one of `in_seconds`, `at`, `every_seconds` and `cron`")
    schedule = new_schedule(
        name=name_from_title(arguments.name or f"{prompt[:30]} {derived_id('', context.operation_id)[-4:]}"),
        prompt=prompt,
        enabled=arguments.enabled is not False,
        source="agent",
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        conversation_id=context.conversation_id,
        **timing,
    )
    first = first_time(context.backend, context.agent, schedule).timestamp()
    change = await change_to_add(context.backend, context.agent, schedule)
    await write_change(context, f"Create the schedule {schedule.name}", change)
    return f"Created {schedule.name}, next {_shown(context, first if schedule.enabled else None)}."


async def _update(context: ToolContext, entry: ScheduleEntry, arguments: ScheduleArguments) -> str:
    changes = _timing(context, arguments) | arguments.model_dump(include={"enabled"}, exclude_none=True)
    if prompt := (arguments.prompt or "").strip():
        # The agent's words must not be stored as the user's.
        changes |= {"prompt": prompt, "role": None, "sender": ""}
    if not changes:
        raise Invalid("update needs a new `prompt`, a new time or `enabled`")
    schedule = new_schedule(**entry.schedule.model_dump() | changes)
    if "kind" in changes:
        first_time(context.backend, context.agent, schedule)
    await write_change(context, f"Update the schedule {schedule.name}", schedule_change(schedule, entry.file))
    return f"Updated {schedule.name}."


def _timing(context: ToolContext, arguments: ScheduleArguments) -> dict[str, Any]:
    """The schedule's kind and timing. Zeros and empty strings count as unset: small models send them."""
    given = [arguments.in_seconds, arguments.at, arguments.every_seconds, arguments.cron]
    if sum(map(bool, given)) > 1:
        raise Invalid("give only one of `in_seconds`, `at`, `every_seconds` and `cron`")
    zone, now = parse_zone(context.agent.config.timezone), datetime.now(UTC)
    if arguments.in_seconds:
        moment = (now + timedelta(seconds=parse_duration(str(arguments.in_seconds)))).astimezone(zone)
    elif arguments.at:
        moment = parse_time(arguments.at, zone, now)
    elif arguments.every_seconds:
        return {"kind": "interval", "schedule": arguments.every_seconds}
    else:
        return recurring(arguments.cron) if arguments.cron else {}
    return {"kind": "once", "schedule": moment.isoformat(timespec="seconds")}


def _trigger(connection: Connection, context: ToolContext, entry: ScheduleEntry) -> None:
    lock_agent(connection, context.agent.id)
    states = schedule_states.states_of(connection, context.agent.id)
    state = states.setdefault(entry.schedule.name, entry.state)
    if state.trigger_id != context.operation_id:
        # A schedule that triggers itself is held to the shortest interval too.
        rested = (state.last_fired_at or 0) + context.backend.settings.schedules.shortest_interval_seconds
        state.trigger_id, state.triggered_for = context.operation_id, max(time.time(), rested)
        schedule_states.save_states(connection, context.agent.id, states, version="", look_at=0)


def _shown(context: ToolContext, seconds: float | None) -> str:
    if seconds is None:
        return "never (disabled)"
    return (
        f"{datetime.fromtimestamp(seconds, parse_zone(context.agent.config.timezone)):%a %Y-%m-%d %H:%M %Z}"
    )


def _scopes(arguments: ScheduleArguments) -> list[str]:
    """The scope of the folder. The file's name is settled later, and is checked then."""
    return [f"{'read' if arguments.command == 'list' else 'write'}:memory/{FOLDER}/"]


SCHEDULE = Tool(
    name="schedule",
    description="Get a prompt later, once or repeatedly.",
    arguments=ScheduleArguments,
    run=run,
    repeatable=True,
    default=True,
    ordered=True,
    scopes=_scopes,
)
TOOLS = [SCHEDULE]

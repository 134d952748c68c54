"""The `schedule` tool."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection

from souveraine.core.agent_schedules import change_to_add, first_time, read_schedule_set, schedule_problems
from souveraine.core.schedule_set import ScheduleEntry, ScheduleSet
from souveraine.domain.ids import derived_id
from souveraine.domain.recurrence import is_rule
from souveraine.domain.schedule_timing import (
    names_day,
    times_in_words,
    timing_at,
    timing_from,
    upcoming,
    zone_name,
)
from souveraine.domain.schedules import (
    FOLDER,
    Schedule,
    name_from_title,
    name_of,
    new_schedule,
    path_of,
    recurring,
    schedule_change,
)
from souveraine.domain.times import parse_duration, parse_time, parse_zone
from souveraine.errors import Invalid
from souveraine.store.agent.agents import lock_agent
from souveraine.store.background import schedule_states
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.memory_access import write_change

_OTHERS_SHOWN = 5
_WAYS = "`at`, `in_seconds`, `every_seconds` and `cron`"


class ScheduleArguments(BaseModel):
    # Zeros and empty strings count as unset: small models send them.
    command: Literal["create", "list", "update", "delete", "trigger"]
    name: str | None = None
    prompt: str | None = Field(None, description="Clear by itself when it fires")
    at: str | None = Field(None, description="Local YYYY-MM-DD HH:MM")
    timezone: str | None = Field(None, description="IANA, if not yours")
    rrule: str | None = Field(None, description="RFC 5545, from `at`")
    in_seconds: int | None = None
    every_seconds: int | None = None
    cron: str | None = None
    enabled: bool | None = None
    reminder: bool | None = Field(None, description="false if a task for you")

    @model_validator(mode="before")
    @classmethod
    def _nothing_unknown(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := sorted(given.keys() - cls.model_fields.keys())):
            known = ", ".join(cls.model_fields)
            raise Invalid(f"there is no argument `{unknown[0][:60]}`; the arguments are {known}")
        return given

    @property
    def has_time(self) -> bool:
        return any((self.at, self.in_seconds, self.every_seconds, self.cron, self.rrule))


async def run(context: ToolContext, arguments: ScheduleArguments) -> str:
    if arguments.command not in ("create", "update") and (arguments.has_time or arguments.timezone):
        raise Invalid(f"{arguments.command} takes no time or zone; only create and update do")
    schedule_set = await read_schedule_set(context.backend, context.agent)
    if arguments.command == "list":
        return await _list(context, schedule_set)
    if arguments.command == "create":
        return await _create(context, schedule_set, arguments)
    if not arguments.name:
        raise Invalid(f"{arguments.command} needs the schedule's `name`; list shows the names")
    name = name_of(arguments.name)
    if name not in schedule_set.entries and path_of(name) not in schedule_set.problems:
        name = name_from_title(name)
    if arguments.command == "delete":
        await write_change(context, f"Delete the schedule {name}", Change(path=path_of(name), delete=True))
        entry = schedule_set.entries.get(name)
        context.confirm(f'Cancelled "{entry.schedule.subject if entry else name}"')
        return f"Deleted {name}."
    if arguments.command == "update":
        return await _update(context, schedule_set.named(name), arguments)
    await context.guard.authorize([f"write:memory/{path_of(name)}"])
    await context.backend.store.write(_trigger, context, schedule_set.named(name))
    return f"{name} will fire after this turn."


async def _list(context: ToolContext, schedule_set: ScheduleSet) -> str:
    faults = await context.backend.store.read(schedule_problems, context.agent, schedule_set)
    lines = _lines(context, schedule_set.live) + [
        f"{path} is broken: {problem}"
        for path, problem in faults.items()
        if context.guard.permits(f"read:memory/{path}")
    ]
    return "\n".join(lines) or "No schedules."


def _lines(context: ToolContext, entries: Sequence[ScheduleEntry]) -> list[str]:
    return [
        f"{e.schedule.name} ({e.schedule.kind} {e.schedule.schedule}), "
        f"next {_when(context, e.schedule, e.state.next_at)}: {e.schedule.subject}"
        for e in entries
        if context.guard.permits(f"read:memory/{e.file.path}")
    ]


async def _create(context: ToolContext, schedule_set: ScheduleSet, arguments: ScheduleArguments) -> str:
    if not (prompt := (arguments.prompt or "").strip()) or not arguments.has_time:
        raise Invalid(f"create needs `prompt` and one of {_WAYS}")
    schedule = new_schedule(
        name=name_from_title(arguments.name or f"{prompt[:30]} {derived_id('', context.operation_id)[-4:]}"),
        prompt=prompt,
        enabled=arguments.enabled is not False,
        source="agent",
        conversation_id=context.conversation_id,
        # What the agent sets while nobody is there is its own check-in, unless it says otherwise.
        reminder=False
        if arguments.reminder is None and context.request.is_unprompted
        else arguments.reminder,
        **_timing(context, arguments, None),
    )
    first = first_time(context.backend, context.agent, schedule).timestamp()
    change = await change_to_add(context.backend, context.agent, schedule)
    # A schedule that is firing for the last time keeps its file until then, but gives up its name.
    if (old := schedule_set.entries.get(schedule.name)) and old.ended:
        change = schedule_change(schedule, old.file)
    await write_change(context, f"Create the schedule {schedule.name}", change)
    when = _when(context, schedule, first)
    context.confirm(f'Scheduled "{schedule.subject}": {when}')
    result = f"Created {schedule.name}, next {when}."
    # The model may not know of a reminder that Aster set, and which the user has just asked to move.
    others = [e for e in schedule_set.live if e.schedule.name != schedule.name and not e.ended]
    others.sort(key=lambda entry: entry.schedule.created_at, reverse=True)
    if lines := _lines(context, others)[:_OTHERS_SHOWN]:
        return "\n".join([f"{result} If it replaces one of these, delete that one:", *lines])
    return result


async def _update(context: ToolContext, entry: ScheduleEntry, arguments: ScheduleArguments) -> str:
    changes = arguments.model_dump(include={"enabled", "reminder"}, exclude_none=True)
    if moves := arguments.has_time or bool(arguments.timezone):
        changes |= _timing(context, arguments, entry.schedule)
    if prompt := (arguments.prompt or "").strip():
        # The agent's words must not be stored as the user's.
        changes |= {"prompt": prompt, "role": None, "sender": ""}
    if not changes:
        raise Invalid("update needs a new `prompt`, a new time or `enabled`")
    schedule = new_schedule(**entry.schedule.model_dump() | changes)
    first = first_time(context.backend, context.agent, schedule).timestamp() if moves else entry.state.next_at
    await write_change(context, f"Update the schedule {schedule.name}", schedule_change(schedule, entry.file))
    when = _when(context, schedule, first)
    context.confirm(f'{"Moved" if moves else "Changed"} "{schedule.subject}": {when}')
    return f"Updated {schedule.name}, next {when}."


def _timing(context: ToolContext, arguments: ScheduleArguments, old: Schedule | None) -> dict[str, Any]:
    """The fields that say when it fires. An update keeps the zone and the day unless it names them."""
    now, own_zone = datetime.now(UTC), context.agent.config.timezone
    rule, cron = arguments.rrule or "", arguments.cron or ""
    if is_rule(cron) and "DTSTART" not in cron.upper() and not rule:
        rule, cron = cron, ""
    if sum(map(bool, (arguments.at, arguments.in_seconds, arguments.every_seconds, cron))) > 1:
        raise Invalid(f"give only one of {_WAYS}; to repeat from `at`, add `rrule`")
    if rule and not (arguments.at or arguments.in_seconds):
        raise Invalid("`rrule` needs `at`, for its first time")
    if old and old.kind != "once" and (arguments.at or arguments.in_seconds) and not rule:
        raise Invalid(f"it repeats ({old.schedule}), so give `rrule` too, or delete it and create another")
    written_zone = arguments.timezone or (old.timezone if old else "")
    timezone = zone_name(written_zone, own_zone, now)
    fields = {"timezone": timezone, "created_at": now.isoformat(timespec="seconds")}
    old_zone = parse_zone((old and old.timezone) or own_zone)
    was = parse_time(old.schedule, old_zone).astimezone(old_zone) if old and old.kind == "once" else None
    if arguments.every_seconds:
        return fields | {"kind": "interval", "schedule": arguments.every_seconds}
    if cron:
        return fields | recurring(cron)
    if arguments.in_seconds:
        start = now + timedelta(seconds=parse_duration(str(arguments.in_seconds)))
        timing = timing_from(start.astimezone(parse_zone(timezone or own_zone)), timezone, rule)
    elif arguments.at:
        day = was.date() if was and was > now else None
        if old and old.kind != "once" and not names_day(arguments.at):
            # A rule takes its weekday or its day of the month from its first time.
            same_rule = old.schedule.upper().endswith(f"RRULE:{rule.strip().upper().removeprefix('RRULE:')}")
            if not (same_rule and (times := upcoming(old, now, own_zone))):
                raise Invalid("with another rule, give `at` with the date of its first time")
            day = times[0].astimezone(old_zone).date()
        timing = timing_at(arguments.at, written_zone, rule, own_zone, now, day)
    elif was:
        timing = timing_from(was.replace(tzinfo=parse_zone(timezone or own_zone)), timezone, "")
    else:
        return fields
    return fields | timing.model_dump()


def _trigger(connection: Connection, context: ToolContext, entry: ScheduleEntry) -> None:
    lock_agent(connection, context.agent.id)
    states = schedule_states.states_of(connection, context.agent.id)
    state = states.setdefault(entry.schedule.name, entry.state)
    if state.trigger_id != context.operation_id:
        # A schedule that triggers itself is held to the shortest interval too.
        rested = (state.last_fired_at or 0) + context.backend.settings.schedules.shortest_interval_seconds
        state.trigger_id, state.triggered_for = context.operation_id, max(time.time(), rested)
        schedule_states.save_states(connection, context.agent.id, states, version="", look_at=0)


def _when(context: ToolContext, schedule: Schedule, next_at: float | None) -> str:
    """The next times in words. An interval's depend on `next_at`, the time that is planned."""
    if not schedule.enabled:
        return "never (disabled)"
    zone = context.agent.config.timezone
    times = [] if next_at is None else [datetime.fromtimestamp(next_at, UTC)]
    times += upcoming(schedule, max([*times, datetime.now(UTC)]), zone)
    return times_in_words(schedule, times, zone) if times else "now, for the last time"


def _scopes(arguments: ScheduleArguments) -> list[str]:
    """The scope of the folder. The file's name is settled later, and is checked then."""
    return [f"{'read' if arguments.command == 'list' else 'write'}:memory/{FOLDER}/"]


SCHEDULE = Tool(
    name="schedule",
    description="Get a prompt later, once or repeatedly. Tell the user the times it returns.",
    arguments=ScheduleArguments,
    run=run,
    repeatable=True,
    default=True,
    ordered=True,
    scopes=_scopes,
)
TOOLS = [SCHEDULE]

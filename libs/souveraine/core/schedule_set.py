"""An agent's schedule files joined with their stored states, and how a state changes. It does no I/O."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from souveraine.domain.schedules import (
    Schedule,
    check_frequency,
    ignored_keys,
    name_of,
    next_time,
    parse_schedule,
)
from souveraine.domain.stray_files import is_stray
from souveraine.domain.times import parse_time, parse_zone
from souveraine.errors import Invalid, NotFound
from souveraine.settings.schedules import ScheduleSettings
from souveraine.store.background.schedule_states import ScheduleState
from souveraine.v1.memfs_pb2 import File

_FRESH_SECONDS = 86_400
_FINISHED_KEPT = 100


@dataclass(frozen=True)
class ScheduleEntry:
    """One schedule, with its file and its state."""

    file: File
    schedule: Schedule
    state: ScheduleState

    @property
    def ended(self) -> bool:
        """Whether it is a `once` whose time has passed, or a rule that has begun its last firing."""
        ends = self.schedule.kind == "once" or (self.schedule.kind == "rrule" and self.state.fire_count > 0)
        return ends and self.schedule.enabled and self.state.due_at is None

    @property
    def spent(self) -> bool:
        """Whether its last firing is done, so that its file can go."""
        return self.ended and self.state.firing is None

    @property
    def by_person(self) -> bool:
        return self.state.by_person and self.state.file_version == self.file.version

    @property
    def at_set_time(self) -> bool:
        """Whether a person chose its times, unlike those of an interval or of the agent's own check-in."""
        schedule = self.schedule
        return schedule.is_reminder or (
            self.by_person and schedule.reminder is None and schedule.kind != "interval"
        )


@dataclass(frozen=True)
class ScheduleSet:
    """All of an agent's schedules, by name."""

    entries: dict[str, ScheduleEntry]
    problems: dict[str, str]
    """Why each file that will not fire is broken, by path."""

    @property
    def live(self) -> list[ScheduleEntry]:
        return [entry for _, entry in sorted(self.entries.items()) if not entry.spent]

    @property
    def faults(self) -> dict[str, str]:
        """The problems, and the files that fire although a key in them is ignored."""
        ignored = {entry.file.path: ignored_keys(entry.file) for entry in self.live}
        return self.problems | {
            path: f"it fires, but {causes[0]}" for path, causes in ignored.items() if causes
        }

    def named(self, name: str) -> ScheduleEntry:
        if name in self.entries and not self.entries[name].spent:
            return self.entries[name]
        for path, problem in self.problems.items():
            if name_of(path) == name:
                raise Invalid(f"{path} is broken: {problem}")
        raise NotFound(f"Schedule {name} not found")

    def due(self, now: float) -> list[ScheduleEntry]:
        """Those that are due or whose firing is not done. Firings that have a run come first."""
        due = [entry for entry in self.entries.values() if entry.state.firing or entry.state.is_due(now)]
        return sorted(due, key=lambda e: (not e.state.open_run_id, -e.schedule.urgency, e.state.due_at or 0))


def build_schedule_set(
    files: Sequence[File],
    states: Mapping[str, ScheduleState],
    zone: str,
    limits: ScheduleSettings,
    now: float,
) -> ScheduleSet:
    schedule_set = ScheduleSet({}, {})
    # Those already known come first, so that a file past the limit cannot push one of them out.
    for file in sorted(files, key=lambda file: name_of(file.path) not in states):
        if is_stray(file.path):
            continue
        try:
            if len(schedule_set.entries) >= limits.max_per_agent:
                raise Invalid(f"an agent may have {limits.max_per_agent} schedules")
            schedule = parse_schedule(file)
            check_frequency(schedule, limits.shortest_interval_seconds)
            state = planned_state(schedule, states.get(schedule.name), zone, now)
            schedule_set.entries[schedule.name] = ScheduleEntry(file, schedule, state)
        except Invalid as error:
            schedule_set.problems[file.path] = str(error)
    return schedule_set


def planned_state(schedule: Schedule, known: ScheduleState | None, zone: str, now: float) -> ScheduleState:
    """A schedule's state with its next time worked out. Only a change to its timing moves that time."""
    when = {
        "once": str(_next(schedule, now, zone)),
        "interval": schedule.schedule,
        "cron": f"{schedule.schedule} {schedule.timezone or zone}",
        "rrule": f"{schedule.schedule} {schedule.timezone or zone}",
    }
    timing = f"{schedule.kind} {when[schedule.kind]} {schedule.enabled}"
    if known and known.timing == timing:
        return known
    if known and _is_finished_once(known):
        known = None
    start = now if known else _made_at(schedule, zone, now)
    next_at = _next(schedule, start, zone) if schedule.enabled else None
    # A firing that only waited was for the old time.
    firing = known.firing if known and known.open_run_id and schedule.enabled else None
    changes = {"timing": timing, "next_at": next_at, "firing": firing}
    return (known or ScheduleState()).model_copy(update=changes)


def finished_once_states(states: Mapping[str, ScheduleState]) -> dict[str, ScheduleState]:
    """The states of the latest `once` schedules that fired, so that restoring a file does not repeat it."""
    names = [name for name, state in states.items() if _is_finished_once(state)]
    names.sort(key=lambda name: states[name].last_fired_at or 0)
    return {name: states[name].model_copy(update={"firing": None}) for name in names[-_FINISHED_KEPT:]}


def _is_finished_once(state: ScheduleState) -> bool:
    return state.timing.startswith("once ") and state.fire_count > 0 and state.due_at is None


def state_after_firing(entry: ScheduleEntry, run_id: str | None, zone: str, now: float) -> ScheduleState:
    record = {"last_fired_at": now, "last_run_id": run_id, "fire_count": entry.state.fire_count + 1}
    return state_after_skip(entry, zone, now).model_copy(update=record)


def state_after_skip(entry: ScheduleEntry, zone: str, now: float) -> ScheduleState:
    """The state after a due time has passed. However many were missed, the next lies ahead.

    A manual trigger does not move the next time.
    """
    schedule, next_at = entry.schedule, entry.state.next_at
    if next_at is not None and next_at <= now:
        next_at = None if schedule.kind == "once" else _next(schedule, next_at, zone)
        if next_at is not None and next_at <= now:
            next_at = _next(schedule, now, zone)
    return entry.state.model_copy(update={"next_at": next_at, "triggered_for": None})


def _made_at(schedule: Schedule, zone: str, now: float) -> float:
    """When a new schedule starts counting. An old `created_at` is from a copy, which has missed nothing."""
    with contextlib.suppress(Invalid):
        made = parse_time(schedule.created_at, parse_zone(schedule.timezone or zone)).timestamp()
        if now - _FRESH_SECONDS < made < now:
            return made
    return now


def _next(schedule: Schedule, after: float, zone: str) -> float | None:
    time = next_time(schedule, datetime.fromtimestamp(after, UTC), zone)
    return time.timestamp() if time else None

"""Lists the schedules for Aster, and turns her operations on them into steps and schedules. Pure."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.ids import derived_id
from souveraine.domain.schedule_timing import (
    Timing,
    names_day,
    times_in_words,
    timing_at,
    timing_from,
    upcoming,
    zone_name,
)
from souveraine.domain.schedules import REMIND, Schedule, name_from_title, new_schedule
from souveraine.domain.text import estimate_tokens, one_line
from souveraine.domain.times import MAX_SECONDS, parse_timestamp, parse_zone
from souveraine.errors import Invalid
from souveraine.store.background.schedule_states import ScheduleState
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.passes.aster.answer import ReminderChange
from souveraine_consciousness.passes.aster.steps import ReminderStep

_FOOTNOTE_TOKENS = 10
_SAME_TIME_SECONDS = 60


def list_schedules(
    entries: Sequence[ScheduleEntry], agent_zone: str, tokens: int
) -> tuple[list[ScheduleEntry], str]:
    """The schedules that fit, the soonest first, and their numbered list."""
    shown: list[ScheduleEntry] = []
    lines: list[str] = []
    for entry in sorted(entries, key=lambda entry: (entry.state.due_at is None, entry.state.due_at)):
        schedule, due_at = entry.schedule, entry.state.due_at
        repeats = "once" if schedule.kind == "once" else f"{schedule.kind} {one_line(schedule.schedule)}"
        when = "firing now" if entry.ended else "paused"
        if due_at is not None:
            when = f"next {times_in_words(schedule, [_utc(due_at)], agent_zone)}"
        line = f"{len(lines) + 1}. [{repeats}; {when}] {schedule.subject}"
        if (tokens := tokens - estimate_tokens(line) - 1) < _FOOTNOTE_TOKENS:
            lines.append(f"({len(entries) - len(shown)} more are not shown.)")
            break
        shown.append(entry)
        lines.append(line)
    return shown, "\n".join(lines)


def step_for(
    change: ReminderChange, message: Message, schedules: Sequence[ScheduleEntry], agent_zone: str
) -> ReminderStep:
    """The step has failed if the operation cannot be right."""
    step = ReminderStep(
        op=change.op,
        source=message.id,
        asked_at=message.created_at,
        conversation_id=message.conversation_id,
        about="" if change.op == "cancel" else change.about.removeprefix(REMIND),
    )
    try:
        if change.op in ("add", "ask") and not step.about:
            raise Invalid(f"`{change.op}` needs `about`")
        if change.op == "ask":
            # Like a refusal, a question is reported as open, and she is not asked to mend it.
            step.state, step.outcome = "refused", f"No reminder was set or changed. {step.about}"
            return step
        if change.op == "add":
            if 0 < change.number <= len(schedules):
                step.beside = schedules[change.number - 1].schedule.name
            step.timing = timing = _timing(change, message.created_at, agent_zone)
            digest = derived_id("", message.id, step.about, timing.schedule)[1:7]
            step.name = f"{name_from_title(step.about)}-{digest}"
            return step
        if not 0 < change.number <= len(schedules):
            raise Invalid(f"there is no schedule {change.number}")
        schedule = schedules[change.number - 1].schedule
        step.name = schedule.name
        if change.op == "move" and (change.at or change.in_minutes or change.rule or not step.about):
            if schedule.kind != "once" and not change.rule:
                raise Invalid("it repeats, so give `rule` too, or cancel it and add another")
            if change.at and not names_day(change.at):
                raise Invalid("give `at` with its date")
            step.timing = _timing(change, message.created_at, agent_zone)
    except Invalid as error:
        step.fail(error)
    return step


def schedule_for(step: ReminderStep, present: Schedule | None) -> Schedule:
    """The schedule that an `add` makes, or that a `move` makes of the present one."""
    fields = present.model_dump() if present else {"source": "aster", "conversation_id": step.conversation_id}
    if step.timing:
        created_at = _utc(step.asked_at).isoformat(timespec="seconds")
        fields |= step.timing.model_dump() | {"enabled": True, "created_at": created_at}
    if step.about:
        # Her words must not be stored as the user's.
        fields |= {"prompt": REMIND + step.about, "role": None, "sender": ""}
    return new_schedule(**fields | {"name": step.name})


def outcome_of(step: ReminderStep, schedule: Schedule, agent_zone: str) -> str:
    """States the schedule's own next times, so that a mistake shows. Raises `Invalid` without any."""
    if step.op == "cancel":
        return f'Cancelled the reminder "{schedule.subject}"'
    if not step.timing:
        return f'Reworded a reminder: "{schedule.subject}"'
    if not (times := upcoming(schedule, _utc(step.asked_at), agent_zone)):
        raise Invalid("it has no time after the message that asked for it")
    verb = "Scheduled a reminder" if step.op == "add" else "Moved the reminder"
    return f'{verb} "{schedule.subject}": {times_in_words(schedule, times, agent_zone)}'


def is_same(step: ReminderStep, wanted: Schedule, present: Schedule, agent_zone: str) -> bool:
    """Whether a schedule already says and does what she wants, however its timing is written."""
    if (wanted.text, wanted.enabled) != (present.text, present.enabled):
        return False
    if wanted.kind == present.kind == "once":
        after = _utc(step.asked_at)
        return upcoming(wanted, after, agent_zone) == upcoming(present, after, agent_zone)
    zones = {parse_zone(each.timezone or agent_zone) for each in (wanted, present)}
    return wanted.schedule == present.schedule and len(zones) == 1


def set_by_agent(
    step: ReminderStep, wanted: Schedule, others: Sequence[Schedule], agent_zone: str
) -> Schedule | None:
    """A schedule that was made or moved after the request, and that first fires when hers would."""
    after = _utc(step.asked_at)
    for other in others:
        with suppress(Invalid):
            made = parse_timestamp(other.created_at).timestamp()
            # "In an hour" counts from the message for her, and from its call for the agent.
            lag = max(0, made - step.asked_at) * (wanted.kind == "once")
            firsts = [upcoming(each, after, agent_zone)[:1] for each in (wanted, other)]
            if made >= int(step.asked_at) and all(firsts):
                later_by = (firsts[1][0] - firsts[0][0]).total_seconds()
                if -_SAME_TIME_SECONDS < later_by < _SAME_TIME_SECONDS + lag:
                    return other
    return None


def has_fired(
    step: ReminderStep, wanted: Schedule, states: Mapping[str, ScheduleState], live: Collection[str]
) -> bool:
    """Whether a one-time schedule, which she could no longer see, has already fired at the time of hers."""
    if wanted.kind != "once":
        return False
    due = parse_timestamp(wanted.schedule).timestamp()
    fired = (state.last_fired_at for name, state in states.items() if name not in live)
    return any(at and at > step.asked_at and due - 1 < at < due + _SAME_TIME_SECONDS for at in fired)


def _timing(change: ReminderChange, asked_at: float, agent_zone: str) -> Timing:
    now = _utc(asked_at)
    if bool(change.at) == bool(change.in_minutes):
        raise Invalid("give either `at` or `in_minutes`, for its first time")
    if change.at:
        timing = timing_at(change.at, change.timezone, change.rule, agent_zone, now)
        if timing.kind == "once" and parse_timestamp(timing.schedule) <= now:
            raise Invalid(f"{change.at} is not after the message that asked for it")
        return timing
    if not 0 < change.in_minutes * 60 <= MAX_SECONDS:
        raise Invalid("`in_minutes` must be more than zero, and at most 100 years")
    timezone = zone_name(change.timezone, agent_zone, now)
    start = (now + timedelta(minutes=change.in_minutes)).astimezone(parse_zone(timezone or agent_zone))
    return timing_from(start, timezone, change.rule)


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

"""Lists the schedules for Aster, and turns her operations on them into steps and schedules. Pure."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.ids import derived_id
from souveraine.domain.recurrence import rule_text
from souveraine.domain.schedules import Schedule, name_from_title, new_schedule, next_time
from souveraine.domain.text import estimate_tokens, one_line, shorten
from souveraine.domain.times import MAX_SECONDS, parse_zone
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.passes.aster.answer import ReminderChange
from souveraine_consciousness.passes.aster.steps import ReminderStep, Timing

_PROMPT = "Remind the user: "
_PROMPT_CHARACTERS = 200
_TIMES_STATED = 3
_FOOTNOTE_TOKENS = 10


def list_schedules(
    entries: Sequence[ScheduleEntry], agent_zone: str, tokens: int
) -> tuple[list[ScheduleEntry], str]:
    """The schedules that fit, the soonest first, and their numbered list."""
    shown: list[ScheduleEntry] = []
    lines: list[str] = []
    for entry in sorted(entries, key=lambda entry: (entry.state.due_at is None, entry.state.due_at)):
        schedule, due_at = entry.schedule, entry.state.due_at
        repeats = "once" if schedule.kind == "once" else f"{schedule.kind} {one_line(schedule.schedule)}"
        when = "paused" if due_at is None else f"next {_in_words(schedule, [_utc(due_at)], agent_zone)}"
        line = f"{len(lines) + 1}. [{repeats}; {when}] {_subject(schedule)}"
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
        about="" if change.op == "cancel" else change.about.removeprefix(_PROMPT),
    )
    try:
        if change.op == "add":
            if not step.about:
                raise Invalid("`add` needs `about`")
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
            step.timing = _timing(change, message.created_at, agent_zone)
    except Invalid as error:
        step.fail(error)
    return step


def prompt_for(about: str) -> str:
    return _PROMPT + about


def schedule_for(step: ReminderStep, present: Schedule | None) -> Schedule:
    """The schedule that an `add` makes, or that a `move` makes of the present one."""
    fields = present.model_dump() if present else {"source": "aster", "conversation_id": step.conversation_id}
    if step.timing:
        created_at = _utc(step.asked_at).isoformat(timespec="seconds")
        fields |= step.timing.model_dump() | {"enabled": True, "created_at": created_at}
    if step.about:
        # Her words must not be stored as the user's.
        fields |= {"prompt": prompt_for(step.about), "role": None, "sender": ""}
    return new_schedule(**fields | {"name": step.name})


def outcome_of(step: ReminderStep, schedule: Schedule, agent_zone: str) -> str:
    """States the schedule's own next times, so that a mistake shows. Raises `Invalid` without any."""
    if step.op == "cancel":
        return f'Cancelled the reminder "{_subject(schedule)}"'
    if not step.timing:
        return f'Reworded a reminder: "{_subject(schedule)}"'
    times: list[datetime] = []
    after = _utc(step.asked_at)
    while len(times) <= _TIMES_STATED and (time := next_time(schedule, after, agent_zone)) and time > after:
        times.append(after := time)
    if not times:
        raise Invalid("it has no time after the message that asked for it")
    verb = "Scheduled a reminder" if step.op == "add" else "Moved the reminder"
    more = ", and so on" * (len(times) > _TIMES_STATED)
    return f'{verb} "{_subject(schedule)}": {_in_words(schedule, times[:_TIMES_STATED], agent_zone)}{more}'


def _timing(change: ReminderChange, asked_at: float, agent_zone: str) -> Timing:
    zone = parse_zone(change.timezone or agent_zone)
    if bool(change.at) == bool(change.in_minutes):
        raise Invalid("give either `at` or `in_minutes`, for its first time")
    if change.at:
        start = _local_time(change.at).replace(tzinfo=zone)
    elif 0 < change.in_minutes * 60 <= MAX_SECONDS:
        start = (_utc(asked_at) + timedelta(minutes=change.in_minutes)).astimezone(zone)
    else:
        raise Invalid("`in_minutes` must be more than zero, and at most 100 years")
    # Without a zone of its own, a rule follows the agent's when that changes.
    timezone = str(zone) if change.timezone else ""
    if change.rule:
        return Timing(kind="rrule", schedule=rule_text(start, change.rule), timezone=timezone)
    if start.timestamp() <= asked_at:
        raise Invalid(f"{start:%Y-%m-%d %H:%M} is not after the message that asked for it")
    return Timing(kind="once", schedule=start.isoformat(timespec="seconds"), timezone=timezone)


def _local_time(text: str) -> datetime:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and ":" in text and 1970 < moment.year < 3000:
            return moment
    raise Invalid("`at` is a local time such as 2030-01-31 09:00, and its zone goes in `timezone`")


def _subject(schedule: Schedule) -> str:
    return shorten(one_line(schedule.prompt.removeprefix(_PROMPT)), _PROMPT_CHARACTERS)


def _in_words(schedule: Schedule, times: Sequence[datetime], agent_zone: str) -> str:
    zone = parse_zone(schedule.timezone or agent_zone)
    local = (time.astimezone(zone) for time in times)
    return ", ".join(f"{time:%A} {time.day} {time:%B %Y at %H:%M}" for time in local) + f" ({zone})"


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

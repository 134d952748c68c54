"""Schedule files in an agent's memory, and when each is due. To add a schedule, commit its file."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice, pairwise
from typing import Any, Literal

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from souveraine.domain.frontmatter import bare_key, describe_unknown_key, other_fields, parse_boolean
from souveraine.domain.recurrence import is_rule, next_occurrence, shortest_gap
from souveraine.domain.text import one_line, shorten
from souveraine.domain.times import MAX_CHARACTERS, parse_duration, parse_time, parse_zone
from souveraine.errors import Invalid, describe_problems
from souveraine.v1.memfs_pb2 import Change, File, Frontmatter

FOLDER = "schedules"
PATTERN = f"{FOLDER}/**"
"""Matches every file in the folder, so that a misnamed one is reported."""
MAX_PROMPT_CHARACTERS = 32_000
DUE_HEADING = "Act on it now:\n"
"""Ends what the server puts before the prompt of a schedule that fires."""
NO_REPLY = "NO_REPLY"
"""The whole answer of a scheduled turn that has nothing to say."""
REMIND = "Remind the user: "
"""How the prompts of Aster's reminders begin."""
NOTICE_SOURCE = "schedule"
PEOPLE = ("User", "Operator")
"""The authors of the commits that a person made."""
_SUBJECT_CHARACTERS = 200
_BY_SERVER = "\n\n(Sent by the server, since the agent could not. "

Kind = Literal["once", "interval", "cron", "rrule"]
Role = Literal["system", "user", "assistant"]

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class PrecedingMessage(BaseModel):
    """A message that a schedule sends before its prompt."""

    role: Role
    content: str = Field(max_length=MAX_PROMPT_CHARACTERS)
    name: str = ""


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    name: str
    """The file's name without `.md`. See `name_from_title`."""
    kind: Kind
    schedule: str = Field(max_length=MAX_CHARACTERS)
    """A time, a length of time, a cron expression or a recurrence rule, according to `kind`."""
    prompt: str = Field(min_length=1, max_length=MAX_PROMPT_CHARACTERS)
    timezone: str = ""
    """The zone of its times. Empty means the agent's."""
    enabled: bool = True
    urgency: float = Field(0.3, ge=0, le=1)
    """Of several that are due, the most urgent fires first."""
    source: str = "user"
    created_at: str = ""
    conversation_id: str = ""
    """Where it fires; the agent's default conversation if this one is not there."""
    role: Role | None = None
    """The role under which the prompt is sent word for word. Without one it is the server's note."""
    sender: str = ""
    callback_url: str = ""
    """Where its runs' outcomes are posted, provided that a person wrote the file."""
    include_return_message_types: list[str] | None = Field(None, max_length=100)
    """The messages that a callback holds."""
    preceded_by: list[PrecedingMessage] = Field([], max_length=100)
    max_steps: int | None = Field(None, ge=1, le=1000)
    reminder: bool | None = None
    """Whether its text is for the person, and so must reach them. See `is_reminder`."""

    @field_validator("kind", "role", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @property
    def path(self) -> str:
        return path_of(self.name)

    @property
    def is_reminder(self) -> bool:
        """Unless the file says, it is one if it was made in a conversation, for times on the clock."""
        if self.reminder is None:
            return self.source in ("agent", "aster") and self.kind != "interval"
        return self.reminder

    @property
    def text(self) -> str:
        """The prompt, as the person is shown it."""
        return self.prompt.removeprefix(REMIND)

    @property
    def subject(self) -> str:
        return shorten(one_line(self.text), _SUBJECT_CHARACTERS)


_KEYS = [key for key in Schedule.model_fields if key != "prompt"]
_NOT_ENABLED = ("disabled", "paused")
_FIELDS = {bare_key(key): key for key in _KEYS} | {"tz": "timezone"} | dict.fromkeys(_NOT_ENABLED, "enabled")
"""The field that each spelling of a key sets."""


def name_from_title(text: str, otherwise: str = "schedule") -> str:
    """A file name for any title."""
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:60].strip("-") or otherwise


def recurring(expression: str) -> dict[str, Any]:
    """The fields of a schedule for a cron expression, or for a recurrence rule that is given in its place."""
    return {"kind": "rrule" if is_rule(expression) else "cron", "schedule": expression}


def new_schedule(**fields: Any) -> Schedule:
    """Builds a schedule. Raises `Invalid` if a field is wrong or its times cannot be worked out."""
    try:
        schedule = Schedule(**fields)
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors())) from None
    next_time(schedule, datetime(2000, 1, 1, tzinfo=UTC))
    return schedule


def parse_schedule(file: File) -> Schedule:
    """Reads a schedule's file. Raises `Invalid`, with the cause, if it is broken."""
    if file.path != path_of(name := name_of(file.path)) or "/" in name:
        raise Invalid(f"a schedule's file is {path_of('NAME')}, with .md in lower case")
    if file.problem:
        raise Invalid(file.problem)
    fields: dict[str, Any] = {}
    for key, value in _written(file).items():
        if field := _FIELDS.get(bare_key(key)):
            fields[field] = not parse_boolean(key, value) if bare_key(key) in _NOT_ENABLED else value
    return new_schedule(**fields | {"name": name, "prompt": file.body.strip()})


def ignored_keys(file: File) -> list[str]:
    """Describes each frontmatter key that has no effect."""
    fields = {key: _FIELDS.get(bare_key(key)) for key in _written(file)}
    twice = [field for field, count in Counter(filter(None, fields.values())).items() if count > 1]
    unknown = [describe_unknown_key(key, _KEYS) for key, field in fields.items() if not field]
    return unknown + [f"`{field}` is given twice" for field in twice]


def conversation_keys(fields: Iterable[str]) -> list[str]:
    """The keys of a file that name the schedule's conversation, as they are spelled there."""
    return [key for key in fields if _FIELDS.get(bare_key(key)) == "conversation_id"]


def _written(file: File) -> dict[str, Any]:
    return {key: value for key, value in other_fields(file.frontmatter).items() if value is not None}


def own_text(schedule: Schedule, reason: str) -> str:
    """What the person is sent when the schedule's turn cannot be had."""
    heading = "Reminder" if schedule.is_reminder else "Scheduled for now"
    return f"{heading}: {schedule.text}{_BY_SERVER}{reason})"


def text_in_own_text(sent: str) -> str:
    return sent.rsplit(_BY_SERVER, 1)[0].split(": ", 1)[-1]


def path_of(name: str) -> str:
    return f"{FOLDER}/{name}.md"


def name_of(path: str) -> str:
    return path.removeprefix(f"{FOLDER}/").removesuffix(".md")


def schedule_change(schedule: Schedule, replaced: File | None = None) -> Change:
    """Makes the schedule's file, or replaces the version of it that was read."""
    replaced = replaced or File()
    always = schedule.model_dump(include={"name", "kind", "schedule", "source", "enabled"})
    chosen = schedule.model_dump(exclude_defaults=True, exclude={"prompt"})
    # A null takes a key out of the file that is replaced.
    fields = {key: None for key in _written(replaced) if bare_key(key) in _FIELDS} | always | chosen
    description = replaced.frontmatter.description or f"Schedule {schedule.name}"
    return Change(
        path=schedule.path,
        write=f"{schedule.prompt}\n",
        frontmatter=Frontmatter(description=description, other=json.dumps(fields)),
        if_version=replaced.version,
    )


def next_time(schedule: Schedule, after: datetime, agent_zone: str = "") -> datetime | None:
    """When a schedule is next due after its last firing or its creation. A `once` may be in the past."""
    zone = parse_zone(schedule.timezone or agent_zone)
    if schedule.kind == "once":
        return parse_time(schedule.schedule, zone).astimezone(UTC)
    if schedule.kind == "interval":
        return datetime.fromtimestamp(after.timestamp() + parse_duration(schedule.schedule), UTC)
    if schedule.kind == "rrule":
        return next_occurrence(schedule.schedule, zone, after.astimezone(UTC))
    # In the hour that repeats when clocks go back, cronsim may offer a time from its first round.
    times = (time.astimezone(UTC) for time in cron_times(schedule.schedule, after.astimezone(zone)))
    return next((time for time in times if time > after), None)


def check_frequency(schedule: Schedule, shortest_seconds: float) -> None:
    if schedule.kind == "once":
        return
    if schedule.kind == "interval":
        gap = parse_duration(schedule.schedule)
    elif schedule.kind == "rrule":
        gap = shortest_gap(schedule.schedule) or shortest_seconds
    else:
        times = islice(cron_times(schedule.schedule, datetime(2000, 1, 1, tzinfo=UTC)), 12)
        gap = min(((b - a).total_seconds() for a, b in pairwise(times)), default=shortest_seconds)
    if gap < shortest_seconds:
        raise Invalid(f"it would fire every {gap:g} seconds; the shortest interval is {shortest_seconds:g}")


def cron_times(expression: str, start: datetime) -> CronSim:
    try:
        return CronSim(_NICKNAMES.get(expression.strip().lower(), expression), start)
    except (CronSimError, ValueError) as error:
        raise Invalid(
            f"{expression!r} is not a cron expression ({str(error).lower()}); 0 9 * * MON is Mondays at 9:00"
        ) from None

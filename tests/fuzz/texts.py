"""Parsers of what people and models write: schedules, dates, facts, tools and rules."""

import json
from datetime import UTC, date, datetime

from souveraine.domain import credentials, frontmatter, json_schema, quiet_hours, schedules, times
from souveraine.domain.facts import editing, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import id_of, record_path
from souveraine.domain.redaction import Redaction
from souveraine.domain.schedule_patterns import Pattern, cron_in_words, pattern_of
from souveraine.domain.schedule_timing import times_in_words, upcoming
from souveraine.domain.text import clean
from souveraine.domain.tool_rules.checks import parse_rules
from souveraine.v1.memfs_pb2 import File
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.passes.aster import cautious, reminders
from souveraine_consciousness.passes.aster.answer import ReminderChange
from souveraine_gateway.schemas.facts import fact_json
from souveraine_gateway.schemas.tool_source import read_schema
from tests.fuzz.target import as_received, target

NOW = datetime(2031, 3, 29, 12, tzinfo=UTC)
ZONE = "Europe/Paris"


def _show(schedule):
    schedules.check_frequency(schedule, 60)
    if coming := upcoming(schedule, NOW, ZONE):
        times_in_words(schedule, coming, ZONE)
    if pattern := pattern_of(schedule, (coming or [NOW])[0], ZONE):
        pattern.model_dump(mode="json")
    if schedule.kind == "cron":
        cron_in_words(schedule.schedule)
    schedules.schedule_change(schedule)


_TIMINGS = [
    ("once", "2031-04-01T09:00:00+02:00"),
    ("interval", "1h30m"),
    ("cron", "0 9 1-7,L */2 MON-FRI"),
    ("cron", "30 2 * * 5#2"),
    ("rrule", "DTSTART:20310101T090000 RRULE:FREQ=MONTHLY;INTERVAL=2;BYDAY=-1FR;UNTIL=20320101T000000Z"),
    ("rrule", "DTSTART:20310101T023000 RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=28,29;BYSETPOS=-1;COUNT=9"),
    ("rrule", "DTSTART:20310101T090000 RRULE:FREQ=HOURLY;INTERVAL=4;BYHOUR=9,13;BYMINUTE=0;BYDAY=MO"),
]


@target(*({"kind": kind, "schedule": when} for kind, when in _TIMINGS))
def schedule_timing(fields):
    _show(schedules.new_schedule(**as_received(fields), name="tea", prompt="Brew"))


@target(
    "---\nkind: once\nschedule: 2031-04-01 09:00\ntimezone: Asia/Tokyo\nreminder: yes\npaused: no\n"
    "created_at: 2031-01-01T00:00:00Z\ncallback_url: https://example.org:443/a\ntags: [a, b]\n"
    "preceded_by: [{role: user, content: Hi}]\ndescription: Tea: green\n---\nBrew\n"
)
def schedule_file(text):
    document = frontmatter.parse(clean(text))
    file = File(path="schedules/tea.md", body=document.body, problem=document.problem)
    others = {key: value for key, value in document.fields.items() if key not in frontmatter.MEMORY_KEYS}
    file.frontmatter.other = json.dumps(others)
    schedules.ignored_keys(file)
    _show(schedules.parse_schedule(file))


@target(
    {
        "start": "2031-01-31T19:00",
        "unit": "month",
        "every": 2,
        "monthly_on": "weekday",
        "until": "2032-01-01",
    },
    {"start": "2031-01-06T02:30", "unit": "week", "weekdays": ["MO", "TH"], "timezone": "America/Havana"},
    {"start": "2031-01-06T02:30", "unit": "hour", "every": 5, "until": "2031-12-31"},
    validates=True,
)
def reminder_pattern(fields):
    pattern = Pattern.model_validate(as_received(fields))
    pattern.clock_change(ZONE)
    _show(schedules.new_schedule(**pattern.timing(ZONE).model_dump(), name="tea", prompt="Brew"))


_ADD = {"op": "add", "message": 1, "about": "Tea"}


@target(
    _ADD
    | {
        "at": "2031-04-01 15:00 CET",
        "timezone": "UTC+2",
        "rule": "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;UNTIL=20320101",
    },
    _ADD | {"in_minutes": 40, "timezone": "Asia/Tokyo", "rule": ""},
    {"about": "Tea", "repeat": "weekly", "day": "Monday", "clock": "09:00", "in_minutes": 0},
    validates=True,
)
def models_reminder(answer):
    if "repeat" in (answer := as_received(answer)):
        change = cautious.reminder_from(cautious.Timer.model_validate(answer), 1, NOW)
    else:
        change = ReminderChange.model_validate(answer)
    if (
        change
        and (step := reminders.step_for(change, Message(id="m", created_at=NOW.timestamp()), [], ZONE)).timing
    ):
        reminders.outcome_of(step, reminders.schedule_for(step, None), ZONE)


@target(
    ["time", "2031-03-30T02:30:00+01:00"],
    ["duration", "1d 2h 30.5m"],
    ["zone", ZONE],
    ["quiet", "22:00-07:00"],
)
def dates(pair):
    match as_received(pair):
        case ["time", str(text)]:
            times.parse_time(text, times.parse_zone(ZONE)).timestamp()
        case ["duration", str(text)]:
            times.parse_duration(text)
        case ["zone", str(text)]:
            NOW.astimezone(times.parse_zone(text))
        case ["quiet", str(text)]:
            quiet_hours.parse_quiet_hours(text)


_NEW, _OLD = id_of("Ann lives in Ulm."), id_of("Ann lives in Bonn.")
_FACT_FILES = {
    "system/human.md": "# Ann\n- [2030-03-06] Ann lives in Ulm.\n* Has a cat\n",
    "archive/facts/retired/2030-03.md": "- [2029-01-02] Outdated since 2030-03-06: Ann lives in Bonn.\n",
    record_path(_NEW): f"- {_NEW} 2030-03-06T12:00:00+00:00 high message-1 {_OLD} client:a%20b\n",
    "subconscious/suggested_facts.md": "- [2030-03-07] Ann likes tea.\n",
}


@target("\f".join(_FACT_FILES.values()))
def facts_files(text):
    bodies = zip(_FACT_FILES, clean(text).split("\f"), strict=False)
    book = FactBook([File(path=path, body=body) for path, body in bodies])
    for fact in book.facts:
        json.dumps(fact_json(fact, {}, [], None, protected=False))
    editing.add(book, "Ann has a dog.", NOW.timestamp(), UTC)
    room.archive(book, 10, date(2031, 1, 1))
    editing.undo(book, _NEW)
    editing.correct(book, id_of("Has a cat"), "Has two cats", NOW.timestamp(), UTC)
    book.changes()


@target(
    '''class Size(str, Enum):
    S = "s"
class Box(Base, BaseModel):
    size: "Size" = Field(..., description="How big", ge=-1.5, alias="s")
    more: list["Box"] | None = None
async def pack(box: Box, n: Annotated[int, Field(le=9)] = 1, *, how: Literal["a", 2] = "a", agent_state=None):
    """Packs.

    Args:
        box (Box): What to pack. Defaults to 1.
        n: How often

    Returns:
        str: Words
    """
    return f"{n!r:>3}"
''',
    "def f(a: Optional[dict[str, int]], b: Union[date, tuple[int, ...]] = (1, 2)):\n"
    '    """Do.\n\n    :param int a: One\n    :raises X: no\n    """\n',
    'def f(a):\n    """Do.\n\n    Parameters\n    ----------\n    a : int, optional\n        One\n    """\n',
)
def tool_source(source):
    json.dumps(read_schema(clean(source), None), allow_nan=False)


@target(
    {
        "type": "object",
        "$defs": {"n": {"type": "number", "multipleOf": 0.5, "maximum": 9}},
        "properties": {
            "a": {"$ref": "#/$defs/n"},
            "b": {"anyOf": [{"pattern": "^(x|y){1,3}$"}, {"enum": [1]}]},
        },
        "additionalProperties": {"items": {"$ref": "#"}, "uniqueItems": True},
        "required": ["a"],
    }
)
def tool_schema(schema):
    json_schema.check_schema(schema := as_received(schema))
    json_schema.schema_violation({"a": 1.5, "b": "x", "c": [{}]}, schema)


@target(
    [
        {"type": "run_first", "tool_name": "a", "args": {"n": 1}},
        {
            "type": "constrain_child_tools",
            "tool_name": "a",
            "children": ["b"],
            "child_arg_nodes": [{"name": "b"}],
        },
        {
            "type": "conditional",
            "tool_name": "b",
            "child_output_mapping": {"true": "c"},
            "default_child": "c",
        },
        {"type": "max_count_per_step", "tool_name": "b", "max_count_limit": 2},
        {"type": "exit_loop", "tool_name": "c"},
    ]
)
def tool_rules(rules):
    parse_rules(as_received(rules))


@target(
    "Dr. Ann has lupus. She said: «Lupus!»\n- password: hunter22 and Bearer abcdefghijklmnop1234\n"
    "https://ann:secret12@example.org/a sk-abcdefghijklmnopqrstuvwx API_KEY='a1b2c3d4e5'"
    " eyJhbGciOi.eyJzdWIiOi.abc\n"
    "-----BEGIN PRIVATE KEY-----\nMIIabc\n-----END PRIVATE KEY-----\n"
)
def masking_and_forgetting(text):
    credentials.mask_labelled(credentials.mask(text := clean(text)), is_code=False)
    lupus = Redaction(["lupus"])
    assert not lupus.matches(lupus.remove(text))
    Redaction([text[:60]]).remove(text)

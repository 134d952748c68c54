"""Turns a reminder, as the model words it, into a schedule."""

import re
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

from souveraine.domain.ids import derived_id
from souveraine.domain.schedules import Kind, Schedule, name_from_title, new_schedule
from souveraine.domain.text import one_line
from souveraine.domain.times import parse_duration, parse_time
from souveraine.errors import Invalid
from souveraine_consciousness.passes.aster.answer import Reminder

_COUNTED = re.findall(r"\w+", "one two three four five six seven eight nine ten eleven twelve")
_PLAINER = {
    "half an hour": "30 minutes",
    "daily": "every day",
    "hourly": "every hour",
    "tonight": "today evening",
    "noon": "12:00",
    "a fortnight": "2 weeks",
    "a couple of": "2",
    "'s? time": "",
    r"an?|next(?= (hour|day|week|month|year)\b)": "1",
    **{word: str(number) for number, word in enumerate(_COUNTED, 1)},
    r"at (?P<hour>\d\d?)(?![:.]| ?[ap]m)": r"\g<hour>:00",
    "from now|this|next|on|at|the|and": "",
}
_PARTS_OF_DAY = {"morning": "9:00", "afternoon": "15:00", "evening": "19:00", "night": "21:00"}
_PART_OF_DAY = re.compile(rf"\b(?:in )?({'|'.join(_PARTS_OF_DAY)})\b")
_CLOCK = re.compile(r"\d{1,2}(:\d\d)? ?[ap]m\b|\d{1,2}:\d\d")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*days?)?\b")
_DAYS = {"weekday": "MON-FRI", "weekend": "SAT,SUN", "day": "*", "": "*"}
_CALENDAR_STEPS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_DAYS_AHEAD = re.compile(rf"(?:\b(?:in|after) )?(?<![\w.:])(\d{{1,3}}) ?({'|'.join(_CALENDAR_STEPS)})s?\b")
_CRON = re.compile(r"[\d*][\d*/,-]* [\d*][\d*/,-]*( \S+){3}")


def schedule_for(reminder: Reminder, asked_at: datetime, conversation_id: str) -> Schedule:
    """The schedule for a reminder. The same reminder for the same time always gets the same name."""
    kind, timing = read_when(reminder.when, asked_at)
    return new_schedule(
        name=f"{name_from_title(reminder.about)}-{derived_id('', kind, timing)[1:7]}",
        kind=kind,
        schedule=timing,
        prompt=f"Remind the user: {reminder.about}",
        source="aster",
        created_at=asked_at.isoformat(timespec="seconds"),
        conversation_id=conversation_id,
    )


def read_when(when: str, asked_at: datetime) -> tuple[Kind, str]:
    """Parses `when` into a schedule's kind and timing, counted from `asked_at` and in its time zone."""
    if _CRON.fullmatch(when):
        return "cron", when
    text = re.sub(r"([ap])\.m\.?", r"\1m", when.lower()).rstrip(".")
    for wording, plainer in _PLAINER.items():
        text = re.sub(rf"\b({wording})\b", plainer, text)
    text = one_line(text)
    if repeating := re.fullmatch(r"(?:every|each) (.*)", text):
        return _repeating(repeating[1], asked_at)
    if on_a_later_day := _on_a_later_day(text, asked_at):
        moment = on_a_later_day
    elif length := re.fullmatch(
        r"(?:in |after )?((?:[\d.]+ ?(?:s(?!ep|t)|m(?!ar|ay)|h|d(?!ec)|w)[a-z]* ?)+)", text
    ):
        moment = datetime.fromtimestamp(asked_at.timestamp() + parse_duration(length[1]), asked_at.tzinfo)
    else:
        moment = _moment(_with_clock(text), asked_at)
        if _WEEKDAY.search(text) and "next" in when.lower() and moment.date() == asked_at.date():
            moment += timedelta(weeks=1)
    return "once", moment.isoformat(timespec="seconds")


def _on_a_later_day(text: str, asked_at: datetime) -> datetime | None:
    """For `in 2 months` or `in 3 days 17:00`. Without a time of day it is the time of asking."""
    assert asked_at.tzinfo
    if not (ahead := _DAYS_AHEAD.search(text)) or not int(ahead[1]):
        return None
    day = asked_at + _CALENDAR_STEPS[ahead[2]] * int(ahead[1])
    if not (rest := _DAYS_AHEAD.sub("", text, count=1).strip()):
        return day
    clock = _with_clock(rest).strip()
    return parse_time(f"{day:%Y-%m-%d} {clock}", asked_at.tzinfo) if _CLOCK.fullmatch(clock) else None


def _with_clock(text: str) -> str:
    part = _PART_OF_DAY.search(text)
    text = _PART_OF_DAY.sub("", text).strip()
    if not _CLOCK.search(text):
        return f"{text} {_PARTS_OF_DAY[part[1] if part else 'morning']}"
    if part and part[1] != "morning":
        return re.sub(r"\b([1-9]|1[01]):\d\d\b(?! ?[ap]m)", r"\g<0>pm", text)
    return text


def _moment(text: str, asked_at: datetime) -> datetime:
    assert asked_at.tzinfo
    if re.fullmatch(r"\d* 9:00", text):
        raise Invalid("it names no time; write such as: in 5 minutes, tomorrow 14:00")
    moment = parse_time(re.sub(r"(?<=\d)[tz]", lambda m: m[0].upper(), text), asked_at.tzinfo, asked_at)
    if moment <= asked_at:
        raise Invalid(f"{moment:%Y-%m-%d %H:%M} is not in the future")
    return moment


def _repeating(text: str, asked_at: datetime) -> tuple[Kind, str]:
    assert asked_at.tzinfo
    timed = _with_clock(text)
    clock, days = _CLOCK.search(timed), _CLOCK.sub("", timed).strip()
    weekdays = ",".join(_WEEKDAY.findall(days)).upper() or _DAYS.get(days)
    if clock and (weekdays or days == "month"):
        time = parse_time(clock[0], asked_at.tzinfo, asked_at)
        dates = f"* * {weekdays}" if weekdays else f"{min(asked_at.day, 28)} * *"
        return "cron", f"{time.minute} {time.hour} {dates}"
    return "interval", f"{parse_duration(text if text[0].isdigit() else f'1 {text}'):.0f}"

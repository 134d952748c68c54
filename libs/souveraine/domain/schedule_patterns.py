"""The timings that a form can say, such as "every 2 weeks on Monday", and their place in a schedule."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated, Literal, Self, get_args

from cronsim import CronSim
from pydantic import BaseModel, ConfigDict, Field, NaiveDatetime, ValidationError, model_validator

from souveraine.domain.schedule_timing import Timing, timing_from
from souveraine.domain.schedules import Schedule, cron_times
from souveraine.domain.times import parse_duration, parse_time, parse_zone

Unit = Literal["minute", "hour", "day", "week", "month", "year"]
Weekday = Literal["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
MonthlyOn = Literal["date", "weekday", "last_weekday", "last_day"]

_WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_FREQUENCIES: dict[Unit, str] = {unit: f"{unit}ly".upper() for unit in get_args(Unit)} | {"day": "DAILY"}
_UNIT_SECONDS: dict[Unit, int] = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60}
_SHORTEST_MONTH = 28
_RULE = re.compile(r"DTSTART:(\d{8}T\d{4}00)\s+RRULE:(.+?);?")


class Pattern(BaseModel):
    """Its times are those on the wall clock in `timezone`, which is the agent's if it is empty."""

    model_config = ConfigDict(extra="forbid")

    start: NaiveDatetime
    timezone: str = ""
    unit: Unit | None = None
    """None for a single time."""
    every: Annotated[int, Field(ge=1)] = 1
    weekdays: list[Weekday] | None = None
    """By default, that of `start`."""
    monthly_on: MonthlyOn = "date"
    """What is kept of `start`. In a month that is too short, a date becomes the last day."""
    until: date | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not 1970 < self.start.year < 3000:
            raise ValueError("the year must be between 1971 and 2999")
        if not self.unit and (self.every > 1 or self.until):
            raise ValueError("`every` and `until` need a `unit`")
        if self.weekdays is not None and (self.unit != "week" or not self.weekdays):
            raise ValueError("`weekdays` needs the unit week, and at least one day")
        if self.monthly_on != "date" and self.unit != "month":
            raise ValueError("`monthly_on` needs the unit month")
        return self

    def timing(self, agent_zone: str) -> Timing:
        zone = parse_zone(self.timezone or agent_zone)
        rule = ";".join(map("=".join, self.rule_parts().items()))
        return timing_from(self.start.replace(tzinfo=zone), self.timezone and str(zone), rule)

    def rule_parts(self) -> dict[str, str]:
        if not self.unit:
            return {}
        interval = {"INTERVAL": str(self.every)} if self.every > 1 else {}
        until = {"UNTIL": f"{self.until:%Y%m%d}"} if self.until else {}
        return {"FREQ": _FREQUENCIES[self.unit]} | interval | self._days() | until

    def _days(self) -> dict[str, str]:
        day, weekday = self.start.day, _WEEKDAYS[self.start.weekday()]
        if self.weekdays:
            return {"BYDAY": ",".join(each for each in _WEEKDAYS if each in self.weekdays)}
        if self.monthly_on == "last_day":
            return {"BYMONTHDAY": "-1"}
        if self.monthly_on != "date":
            is_last = self.monthly_on == "last_weekday" or day > _SHORTEST_MONTH
            return {"BYDAY": f"{-1 if is_last else (day + 6) // 7}{weekday}"}
        if day > _SHORTEST_MONTH and (self.unit == "month" or (self.unit, self.start.month) == ("year", 2)):
            days = {"BYMONTHDAY": ",".join(map(str, range(_SHORTEST_MONTH, day + 1))), "BYSETPOS": "-1"}
            return days if self.unit == "month" else {"BYMONTH": "2"} | days
        return {}

    def clock_change(self, agent_zone: str) -> Literal["skipped", "repeated"] | None:
        """What daylight saving does to `start`."""
        first = self.start.replace(tzinfo=parse_zone(self.timezone or agent_zone))
        shift = first.replace(fold=1).timestamp() - first.timestamp()
        return None if not shift else "repeated" if shift > 0 else "skipped"


def pattern_of(schedule: Schedule, next_at: datetime, agent_zone: str) -> Pattern | None:
    """None if no pattern says the same. A cron expression or an interval starts at its next time."""
    zone = parse_zone(schedule.timezone or agent_zone)
    try:
        if schedule.kind == "once":
            pattern: Pattern | None = Pattern(start=_on_the_wall(parse_time(schedule.schedule, zone), zone))
        elif schedule.kind == "rrule":
            pattern = _from_rule(schedule.schedule)
        elif schedule.kind == "cron":
            pattern = _from_cron(cron_times(schedule.schedule, next_at), _on_the_wall(next_at, zone))
        else:
            pattern = _from_interval(parse_duration(schedule.schedule), _on_the_wall(next_at, zone))
    except ValidationError:
        return None
    return pattern and pattern.model_copy(update={"timezone": schedule.timezone and str(zone)})


def cron_in_words(expression: str) -> str:
    return cron_times(expression, datetime.now(UTC)).explain()


def _on_the_wall(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, second=0, microsecond=0)


def _from_rule(text: str) -> Pattern | None:
    """Tries the patterns that could be meant, and takes one only if it writes the same rule."""
    if not (form := _RULE.fullmatch(text.strip().upper())):
        return None
    parts = dict(part.split("=") for part in form[2].split(";") if part != "INTERVAL=1")
    unit = next(unit for unit, frequency in _FREQUENCIES.items() if frequency == parts["FREQ"])
    fields: dict[str, object] = {"start": datetime.fromisoformat(form[1]), "unit": unit}
    fields["every"] = parts.get("INTERVAL", 1)
    if "UNTIL" in parts:
        fields["until"] = datetime.fromisoformat(parts["UNTIL"]).date()
    if unit == "week" and "BYDAY" in parts:
        fields["weekdays"] = parts["BYDAY"].split(",")
    for monthly_on in get_args(MonthlyOn) if unit == "month" else ["date"]:
        if (pattern := Pattern.model_validate(fields | {"monthly_on": monthly_on})).rule_parts() == parts:
            return pattern
    return None


def _from_cron(cron: CronSim, next_at: datetime) -> Pattern | None:
    if cron.seconds != {0} or len(cron.minutes) > 1 or len(cron.hours) > 1 or len(cron.months) < 12:
        return None
    # The next time itself may be one that daylight saving has moved.
    start = datetime.combine(next_at, time(min(cron.hours), min(cron.minutes)))
    days, weekdays = cron.parts[3], cron.parts[5]
    if days == weekdays == "*":
        return Pattern(start=start, unit="day")
    if days == "*" and all(isinstance(number, int) for number in cron.weekdays):
        named = [name for at, name in enumerate(_WEEKDAYS, 1) if {at, at % 7} & cron.weekdays]
        return Pattern(start=start, unit="week", weekdays=named)
    if weekdays == "*" and days.isdecimal() and int(days) <= _SHORTEST_MONTH:
        return Pattern(start=start, unit="month")
    return None


def _from_interval(seconds: float, next_at: datetime) -> Pattern | None:
    for unit, length in _UNIT_SECONDS.items():
        if seconds % length == 0:
            return Pattern(start=next_at, unit=unit, every=int(seconds // length))
    return None

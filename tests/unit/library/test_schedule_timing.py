from datetime import UTC, datetime

import pytest

from souveraine.domain.schedule_timing import times_in_words, timing_at, upcoming
from souveraine.domain.schedules import new_schedule
from souveraine.errors import Invalid

PARIS, NEW_YORK, LONDON = "Europe/Paris", "America/New_York", "Europe/London"
WINTER, SUMMER = datetime(2030, 1, 9, 12, tzinfo=UTC), datetime(2030, 7, 10, 12, tzinfo=UTC)


def times(at, timezone="", rule="", own=PARIS, now=WINTER):
    schedule = new_schedule(name="a", prompt="Go", **timing_at(at, timezone, rule, own, now).model_dump())
    return schedule, upcoming(schedule, now, own)


@pytest.mark.parametrize("now", [WINTER, SUMMER])
@pytest.mark.parametrize(
    ("at", "timezone", "own", "expected"),
    [
        ("2031-01-15 15:00 CET", "", PARIS, "2031-01-15 14:00"),
        ("2031-07-15 15:00 CET", "", PARIS, "2031-07-15 13:00"),
        ("2031-01-15 15:00", "cest", PARIS, "2031-01-15 14:00"),
        ("2031-01-15 15:00 CET", PARIS, PARIS, "2031-01-15 14:00"),
        ("2031-07-15 15:00", "EST", NEW_YORK, "2031-07-15 19:00"),
        ("2031-07-15 15:00 CST", "", "Asia/Shanghai", "2031-07-15 07:00"),
        ("2031-07-15 15:00 -03", "", "America/Sao_Paulo", "2031-07-15 18:00"),
        ("2031-07-15T15:00:00+02:00", "", PARIS, "2031-07-15 13:00"),
        ("2031-07-15T15:00Z", "", PARIS, "2031-07-15 15:00"),
        ("2031-07-15 9:00", "asia/tokyo", PARIS, "2031-07-15 00:00"),
        ("2030-10-27 02:30 CEST", "", PARIS, "2030-10-27 00:30"),
        ("2030-10-27 02:30 CET", "", PARIS, "2030-10-27 01:30"),
    ],
)
def test_a_local_time_and_its_zone(at, timezone, own, expected, now):
    assert [f"{each:%F %H:%M}" for each in times(at, timezone, own=own, now=now)[1]] == [expected]


def test_a_time_of_day_is_the_next_one():
    assert [times(at)[1][0].day for at in ("15:00 CET", "9:00")] == [9, 10]
    assert times("8:00", rule="FREQ=DAILY;BYHOUR=8,20")[1][0] == datetime(2030, 1, 9, 19, tzinfo=UTC)
    assert len(times("8:00", rule="FREQ=DAILY;COUNT=2")[1]) == 2


@pytest.mark.parametrize(
    ("at", "timezone", "own", "cause"),
    [
        ("tomorrow 15:00", "", PARIS, "a local time"),
        ("9:00 pm", "", PARIS, "a local time"),
        ("2031-02-30 09:00", "", PARIS, "a local time"),
        ("2031-07-15 15:00 EST", "", PARIS, "several time zones"),
        ("2031-07-15 15:00 PST", "", PARIS, "no time zone"),
        ("2031-07-15 15:00 GMT", "", LONDON, "two times"),
        ("2031-07-15 15:00+01:00", "", PARIS, r"is at \+0200 on that day"),
        ("2031-07-15 15:00 CET", "Asia/Tokyo", PARIS, "only in `timezone`"),
    ],
)
def test_what_could_mean_two_times_is_refused(at, timezone, own, cause):
    with pytest.raises(Invalid, match=cause):
        times(at, timezone, own=own, now=SUMMER)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR,SA", ["01-11 08", "01-12 08", "01-14 08"]),
        ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", ["01-11 08", "01-14 08", "01-15 08"]),
        ("FREQ=DAILY;BYHOUR=8,20", ["01-11 08", "01-11 20", "01-12 08"]),
        ("RRULE:FREQ=WEEKLY;INTERVAL=2", ["01-11 08", "01-25 08", "02-08 08"]),
        ("FREQ=MONTHLY;BYDAY=-1FR", ["01-25 08", "02-22 08", "03-29 08"]),
        ("FREQ=MONTHLY;BYMONTHDAY=1", ["02-01 08", "03-01 08", "04-01 08"]),
        ("FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=14", ["03-14 08"] * 3),
    ],
)
def test_recurrences(rule, expected):
    assert [f"{each:%m-%d %H}" for each in times("2030-01-11 08:00", rule=rule, own="UTC")[1][:3]] == expected


def test_the_words_keep_the_wall_clock_across_a_change_of_clocks():
    assert times_in_words(*times("2030-03-30 09:00 CET", rule="FREQ=DAILY;COUNT=2"), PARIS) == (
        "Saturday 30 March 2030 at 09:00, Sunday 31 March 2030 at 09:00 (Europe/Paris)"
    )


@pytest.mark.parametrize("end", ["COUNT=5", "UNTIL=20300403", "UNTIL=20300402T230000Z"])
def test_the_words_say_when_a_rule_ends(end):
    words = times_in_words(*times("2030-03-30 00:30", rule=f"FREQ=DAILY;{end}"), PARIS)
    assert words.endswith(", and so on until 3 April 2030")

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.schedule_patterns import Pattern, pattern_of
from souveraine.domain.schedule_timing import upcoming
from souveraine.domain.schedules import new_schedule, next_time
from souveraine.domain.times import parse_zone

ZONE, NOW = "Europe/Paris", datetime(2030, 1, 1, tzinfo=UTC)


def scheduled(pattern):
    return new_schedule(name="a", prompt="a", **pattern.timing(ZONE).model_dump())


def read(kind, text):
    schedule = new_schedule(name="a", prompt="a", kind=kind, schedule=text)
    return schedule, pattern_of(schedule, next_time(schedule, NOW, ZONE), ZONE)


@pytest.mark.parametrize(
    ("start", "fields", "expected"),
    [
        ("2030-03-30T09:00", {"unit": "day"}, "03-30 09:00, 03-31 09:00, 04-01 09:00"),
        ("2030-03-30T02:30", {"unit": "day"}, "03-30 02:30, 03-31 03:30, 04-01 02:30"),
        ("2030-01-31T09:00", {"unit": "month"}, "01-31 09:00, 02-28 09:00, 03-31 09:00"),
        ("2030-01-30T09:00", {"unit": "month"}, "01-30 09:00, 02-28 09:00, 03-30 09:00"),
        ("2032-02-29T09:00", {"unit": "year"}, "02-29 09:00, 02-28 09:00, 02-28 09:00"),
        (
            "2030-01-08T09:00",
            {"unit": "month", "monthly_on": "weekday"},
            "01-08 09:00, 02-12 09:00, 03-12 09:00",
        ),
        (
            "2030-01-02T09:00",
            {"unit": "week", "weekdays": ["FR", "MO"]},
            "01-04 09:00, 01-07 09:00, 01-11 09:00",
        ),
        ("2030-01-02T09:00", {"unit": "week", "every": 2, "until": "2030-01-16"}, "01-02 09:00, 01-16 09:00"),
    ],
)
def test_times_stay_on_the_wall_clock_and_no_month_is_skipped(start, fields, expected):
    times = upcoming(scheduled(Pattern(start=start, **fields)), NOW, ZONE)[:3]
    assert ", ".join(f"{time.astimezone(parse_zone(ZONE)):%m-%d %H:%M}" for time in times) == expected


@given(
    st.datetimes(datetime(2030, 1, 2), datetime(2033, 1, 1)),  # noqa: DTZ001
    st.sampled_from(
        [{"unit": unit} for unit in ("minute", "hour", "day", "week", "month", "year")]
        + [{"unit": "month", "monthly_on": on} for on in ("weekday", "last_weekday", "last_day")]
        + [{"unit": "week", "weekdays": ["SU", "TU"]}, {"unit": "day", "until": "2040-01-01"}]
    ),
    st.integers(1, 5),
    st.sampled_from(["", "Australia/Lord_Howe"]),
)
def test_a_pattern_that_is_read_back_writes_the_same_schedule(start, fields, every, timezone):
    start = start.replace(second=0, microsecond=0)
    schedule = scheduled(Pattern(start=start, every=every, timezone=timezone, **fields))
    assert scheduled(pattern_of(schedule, NOW, ZONE)) == schedule


@pytest.mark.parametrize(
    "text", ["0 9 * * MON-FRI", "30 7 * * 0", "30 7 * * 7", "@daily", "@monthly", "5 8 28 * *"]
)
def test_plain_cron_is_read_as_a_pattern_with_the_same_times(text):
    schedule, pattern = read("cron", text)
    assert upcoming(scheduled(pattern), NOW, ZONE) == upcoming(schedule, NOW, ZONE)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(
            ("cron", text)
            for text in ("0 9,17 * * *", "0 9 * 1-11 *", "0 9 31 * *", "0 9 1 * MON", "0 9 * * 5L")
        ),
        ("interval", "90s"),
        *(
            ("rrule", f"DTSTART:20300131T090000 RRULE:FREQ={rule}")
            for rule in (
                "MONTHLY",
                "DAILY;COUNT=3",
                "DAILY;BYHOUR=9,17",
                "MONTHLY;BYDAY=2TU",
                "WEEKLY;BYDAY=1MO",
            )
        ),
    ],
)
def test_what_no_pattern_says_is_not_read_as_one(kind, text):
    assert read(kind, text)[1] is None


def test_a_change_of_the_clocks_is_named():
    starts = ("2030-03-31T02:30", "2030-10-27T02:30", "2030-10-27T03:30")
    assert [Pattern(start=start).clock_change(ZONE) for start in starts] == ["skipped", "repeated", None]

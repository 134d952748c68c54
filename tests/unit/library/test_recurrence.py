# A rule's times are on the wall clock.
# ruff: noqa: DTZ001
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from souveraine.domain.recurrence import next_occurrence, rule_text, shortest_gap
from souveraine.errors import Invalid

PARIS = ZoneInfo("Europe/Paris")
TUESDAY = datetime(2030, 3, 5, 9)


def times(rule, start=TUESDAY, after=None, count=3):
    found, moment = [], ((after or start) - timedelta(seconds=1)).replace(tzinfo=PARIS).astimezone(UTC)
    while len(found) < count and (moment := next_occurrence(rule_text(start, rule), PARIS, moment)):
        found.append(f"{moment.astimezone(PARIS):%y-%m-%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=WEEKLY;INTERVAL=2", ["30-03-05 09:00", "30-03-19 09:00", "30-04-02 09:00"]),
        ("rrule:freq=monthly;byday=-1fr;", ["30-03-29 09:00", "30-04-26 09:00", "30-05-31 09:00"]),
        ("FREQ=DAILY;BYHOUR=8,20;BYSECOND=0", ["30-03-05 20:00", "30-03-06 08:00", "30-03-06 20:00"]),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29", ["32-02-29 09:00", "36-02-29 09:00", "40-02-29 09:00"]),
        ("FREQ=DAILY;COUNT=2", ["30-03-05 09:00", "30-03-06 09:00"]),
        ("FREQ=DAILY;UNTIL=20300306", ["30-03-05 09:00", "30-03-06 09:00"]),
        ("FREQ=DAILY;UNTIL=20300306T080000Z", ["30-03-05 09:00", "30-03-06 09:00"]),
    ],
)
def test_the_next_times(rule, expected):
    assert times(rule) == expected


def test_a_change_of_clocks_neither_drops_nor_doubles_a_time():
    assert times("FREQ=DAILY", datetime(2030, 3, 30, 2, 30)) == [
        "30-03-30 02:30",
        "30-03-31 03:30",
        "30-04-01 02:30",
    ]
    assert times("FREQ=DAILY", datetime(2030, 10, 26, 2, 30)) == [
        "30-10-26 02:30",
        "30-10-27 02:30",
        "30-10-28 02:30",
    ]


def test_a_rule_is_followed_long_after_its_start():
    assert times("FREQ=MINUTELY;INTERVAL=30", datetime(1970, 1, 1), TUESDAY, 1) == ["30-03-05 09:00"]
    assert len(times("FREQ=YEARLY;COUNT=90", count=100)) == 90


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "never comes"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=MO", "never comes"),
        ("FREQ=WEEKLY;BYSETPOS=2", "never comes"),
        ("FREQ=SECONDLY", "FREQ is one of"),
        ("FREQ=HOURLY;BYSETPOS=2", "not supported"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL"),
        ("FREQ=DAILY;COUNT=1001", "COUNT"),
        ("FREQ=DAILY;BYHOUR=25", "out of range"),
        ("every Tuesday", "write such as"),
    ],
)
def test_a_rule_that_cannot_be_followed_says_why(rule, cause):
    with pytest.raises(Invalid, match=cause):
        times(rule)


def test_the_shortest_gap():
    assert shortest_gap(rule_text(TUESDAY, "FREQ=DAILY;BYHOUR=9,20;BYMINUTE=0,5")) == 300
    assert shortest_gap(rule_text(TUESDAY, "FREQ=DAILY;COUNT=1")) is None


@settings(deadline=None, max_examples=60)
@given(
    st.sampled_from(["DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
    st.integers(1, 3),
    st.sampled_from(["", ";BYDAY=MO,TU,WE,TH,FR,SA,SU;BYSETPOS=1", ";BYHOUR=6,22", ";BYDAY=MO,FR;WKST=SU"]),
    st.datetimes(datetime(2020, 1, 1), datetime(2110, 1, 1)).map(lambda time: time.replace(microsecond=0)),
    st.integers(0, 3000),
)
def test_the_shortcuts_give_what_dateutil_gives(frequency, interval, rest, start, days):
    rule, after = f"FREQ={frequency};INTERVAL={interval}{rest}", start + timedelta(days)
    expected = rrulestr(rule, dtstart=start).after(after)
    assert next_occurrence(rule_text(start, rule), UTC, after.replace(tzinfo=UTC)) == expected.replace(
        tzinfo=UTC
    )


@settings(deadline=None, max_examples=60)
@given(
    st.sampled_from(["MINUTELY", "HOURLY", "WEEKLY", "MONTHLY", "YEARLY"]),
    st.dictionaries(
        st.sampled_from(["INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYHOUR", "BYWEEKNO", "BYSETPOS"]),
        st.sampled_from(["0", "2", "-1", "53", "MO", "+9MO", "X", "1,", "Z"]),
        max_size=2,
    ),
)
def test_any_rule_gives_rising_times_or_a_named_error(frequency, parts):
    with suppress(Invalid):
        found = times(";".join([f"FREQ={frequency}", *map("=".join, parts.items())]))
        assert found == sorted(set(found))

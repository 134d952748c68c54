import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.schedule_set import build_schedule_set, state_after_firing
from souveraine.domain.frontmatter import render
from souveraine.domain.messages import new_message
from souveraine.domain.schedules import new_schedule, next_time, parse_schedule, schedule_change
from souveraine.domain.times import parse_duration, parse_time, parse_zone
from souveraine.errors import Invalid
from souveraine.settings.schedules import ScheduleSettings
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER
from souveraine_consciousness.turn.step.window import fit
from souveraine_memfs.content.files import to_file

NOW = 1_900_000_000
LIMITS = ScheduleSettings(max_per_agent=2)


def schedule(kind, when, **fields):
    return new_schedule(**{"name": "a", "kind": kind, "schedule": when, "prompt": "Go"} | fields)


def file_of(schedule):
    change = schedule_change(schedule)
    return to_file(change.path, render(json.loads(change.frontmatter.other), change.write).encode())


def entry_of(schedule, known=None, now=NOW, zone="UTC"):
    return build_schedule_set([file_of(schedule)], {"a": known} if known else {}, zone, LIMITS, now).entries[
        "a"
    ]


@pytest.mark.parametrize(
    "written",
    [
        "2031-01-13T08:00:00Z",
        "2031-01-13 9:00",
        "13 Jan 2031 9am",
        "January 13, 2031 at 10:00 UTC+2",
        "13.01.2031 09:00",
        "1/13/2031 9:00 AM",
        "Monday 13 January 2031 at 09:00",
        "2031-01-13T03:00-05:00",
        "2031-01-13 03:00 -05:00",
    ],
)
def test_dates_as_people_type_them(written):
    assert parse_time(written, parse_zone("europe/paris")) == datetime(2031, 1, 13, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("03/04/2031", "day first"),
        ("9:00", "lacks a day"),
        ("2031-01-13 9:00 CST", "several"),
        ("13 Jan 2031 14:00-15:00", "span or an offset"),
        ("2031-01-13 9:00-10", "span or an offset"),
        ("Fri 13 January 2031 09:00", "which is Monday"),
        ("soon", "not a time"),
        ("tomorrow 15:00", "not a time"),
    ],
)
def test_an_unclear_date_is_not_guessed(written, cause):
    with pytest.raises(Invalid, match=cause):
        parse_time(written, UTC)


def test_keys_as_people_type_them():
    content = (
        b"\xef\xbb\xbf---\r\nKIND: Cron\r\nSchedule: 0 9 * * *\r\nTime zone: asia/tokyo\r\n---\r\n\r\nGo\r\n"
    )
    expected = schedule("cron", "0 9 * * *", timezone="asia/tokyo")
    assert parse_schedule(to_file("schedules/a.md", content)) == expected


def test_lengths_of_time():
    assert {parse_duration(text) for text in ("5400", "5,400", "90 Minutes", "1h30m", "every 1.5 hours")} == {
        5400
    }


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2030-03-30T12:00Z", "2030-03-31T01:00Z"),  # 02:30 does not exist, so it fires at 03:00
        ("2030-10-26T12:00Z", "2030-10-27T00:30Z"),
        ("2030-10-27T00:30Z", "2030-10-28T01:30Z"),  # not again in the repeated hour
        ("2030-10-27T01:10Z", "2030-10-28T01:30Z"),
    ],
)
def test_daylight_saving(after, expected):
    daily = schedule("cron", "30 2 * * *", timezone="Europe/Paris")
    assert next_time(daily, datetime.fromisoformat(after), "Asia/Tokyo") == datetime.fromisoformat(expected)


@given(
    st.sampled_from(["once", "interval", "cron"]),
    st.text("0123456789 *-/:,.#LTZamh+²", max_size=25) | st.text(),
)
def test_any_timing_works_or_is_refused(kind, when):
    file = to_file("schedules/a.md", render({"kind": kind, "schedule": when}, "Go").encode())
    schedule_set = build_schedule_set([file], {}, "America/New_York", LIMITS, NOW)
    assert len(schedule_set.entries) + len(schedule_set.problems) == 1


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_a_prompt_stays_text(text):
    made = schedule("interval", "60", prompt=f"---\nenabled: false\n---\n{text}.", sender=text)
    assert parse_schedule(file_of(made)) == made


@given(st.sampled_from([("interval", "600"), ("cron", "*/10 * * * *")]), st.integers(0, 10**7))
def test_missed_runs_collapse_into_one(timing, late):
    entry = entry_of(schedule(*timing))
    now = entry.state.next_at + late
    state = state_after_firing(entry, "run", "UTC", now)
    assert now < state.next_at <= now + 600 and state.fire_count == 1


def test_only_a_change_of_timing_moves_the_next_time():
    state = entry_of(schedule("interval", "600")).state
    assert entry_of(schedule("interval", "600", prompt="New"), state, NOW + 50, "Asia/Tokyo").state == state
    assert entry_of(schedule("interval", "900"), state, NOW + 50).state.next_at == NOW + 950


def test_a_once_that_has_fired_stays_spent():
    entry = entry_of(schedule("once", "2020-01-01"))
    assert entry.state.is_due(NOW)
    state = state_after_firing(entry, "run", "UTC", NOW)
    assert replace(entry, state=state).spent and entry_of(entry.schedule, state, NOW + 99).spent


def test_a_file_past_the_limit_pushes_out_no_known_one():
    files = [file_of(schedule("interval", "60", name=name)) for name in "abc"]
    known = {
        name: e.state for name, e in build_schedule_set(files[1:], {}, "UTC", LIMITS, NOW).entries.items()
    }
    assert list(build_schedule_set(files, known, "UTC", LIMITS, NOW).problems) == ["schedules/a.md"]


def test_a_schedules_message_is_the_current_exchange_in_a_full_window():
    context = [
        new_message(ROLE_USER, "Hello " * 50),
        *(new_message(ROLE_ASSISTANT, "Hi " * 99) for _ in range(9)),
    ]
    due = new_message(ROLE_SYSTEM, "Tea " * 100)
    due.run_id = "run-2"
    assert fit([*context, due], 200).messages == [due]


@pytest.mark.parametrize("written", ["1M", "every 3 M", "1M 2d", "90000ms"])
def test_an_unclear_unit_is_reported(written):
    file = to_file("schedules/a.md", render({"kind": "interval", "schedule": written}, "Go").encode())
    assert "is unclear" in build_schedule_set([file], {}, "UTC", LIMITS, NOW).problems["schedules/a.md"]


def test_capitals_are_read_where_they_are_clear():
    assert {parse_duration(text) for text in ("1H30M", "90 MIN", "89M 60S", "90 Mins")} == {5400}

"""The `schedule` tool takes a local time, a zone and a rule, and says what they come to."""

import pytest

from tests.support.chat import events
from tests.support.model import Call, Say
from tests.support.schedules import listed, notices, use

TUESDAYS = "Tuesday 3 January 2090 at {0}, Tuesday 17 January 2090 at {0}, Tuesday 31 January 2090 at {0}"


@pytest.fixture
def call(letta, agent, script):
    letta.agents.update(agent.id, timezone="Europe/Paris")
    return lambda command, **more: use(letta, agent, script, command=command, **{"name": "bins"} | more)


def test_the_model_and_the_person_get_the_next_three_times(stack, agent, call):
    rule = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"
    first, moved = (f"{TUESDAYS.format(at)} (Europe/Paris), and so on" for at in ("15:00", "17:00"))
    assert (
        call("create", prompt="Bins", at="2090-01-03 15:00 CET", rrule=rule) == f"Created bins, next {first}."
    )
    assert "it repeats" in call("update", at="17:00")
    assert moved in call("update", at="2090-01-03 17:00", rrule=rule)
    assert moved in call("list")
    call("delete")
    assert notices(stack, agent) == [
        f'Scheduled "Bins": {first}',
        f'Moved "Bins": {moved}',
        'Cancelled "Bins"',
    ]


def test_the_times_come_in_the_stream_of_the_turn(http, agent, script):
    create = {"command": "create", "prompt": "Bins", "at": "2090-01-03 15:00", "timezone": "Asia/Tokyo"}
    script.then(Call("schedule", create), Say("Set."))
    with http.stream("POST", f"/v1/agents/{agent.id}/messages/stream", json={"input": "Remind me"}) as stream:
        shown = [event.get("content") for event in events(stream)]
    assert 'Scheduled "Bins": Tuesday 3 January 2090 at 15:00 (Asia/Tokyo)' in shown


def test_an_update_keeps_what_it_does_not_name(http, agent, call):
    call("create", prompt="Bins", at="2090-01-03 15:00", timezone="Asia/Tokyo")
    assert "3 January 2090 at 17:00 (Asia/Tokyo)" in call("update", at="17:00")
    assert "3 January 2090 at 17:00 (America/Lima)" in call("update", timezone="America/Lima")
    [only] = listed(http, agent)["scheduled_messages"]
    assert only["next_scheduled_time"].startswith("2090-01-03T22:00")
    assert "delete that one:\nbins (once" in call("create", name="other", prompt="Bins", in_seconds=9000)


def test_a_rule_that_is_moved_to_another_hour_keeps_its_days(call):
    call("create", prompt="Rent", at="2090-01-15 09:00", rrule="FREQ=MONTHLY")
    assert "with the date" in call("update", at="10:00", rrule="FREQ=WEEKLY")
    moved = call("update", at="10:00", rrule="FREQ=MONTHLY")
    assert "15 January 2090 at 10:00, Wednesday 15 February 2090 at 10:00" in moved


def test_nothing_is_dropped_or_guessed(http, agent, call):
    for arguments, cause in [
        ({"in_seconds": 900, "repeat": "daily"}, "no argument `repeat`"),
        ({"at": "tomorrow 15:00"}, "a local time"),
        ({"rrule": "FREQ=DAILY"}, "needs `at`"),
        ({"at": "2090-01-03 15:00", "rrule": "FREQ=DAILY;EXDATE=20900104"}, "EXDATE is not supported"),
        ({"cron": "0 9 * * *", "timezone": "Mars"}, "no time zone"),
    ]:
        assert cause in call("create", prompt="Bins", **arguments)
    assert listed(http, agent)["scheduled_messages"] == []
    assert "at 09:00 (Asia/Tokyo)" in call("create", prompt="Bins", cron="0 9 1 1 *", timezone="Asia/Tokyo")

from datetime import UTC, datetime, timedelta

from tests.support.aster import number_of, review
from tests.support.model import Call, Json, Say
from tests.support.schedules import listed
from tests.support.waiting import wait_until

LAST_FRIDAY = "FREQ=MONTHLY;BYDAY=-1FR"


def changes(op, about, **fields):
    return lambda request: review(reminders=[{"op": op, "number": number_of(request, about), **fields}])


def next_times(http, agent):
    return [each["next_scheduled_time"][:16] for each in listed(http, agent)["scheduled_messages"]]


def test_she_adds_moves_and_cancels_a_recurring_reminder(http, agent, script, aster_state, say):
    timing = {"rule": LAST_FRIDAY, "timezone": "Europe/Paris"}
    script.on_schema(
        "n1",
        review(reminders=[{"about": "pay the rent", "at": "2090-03-01 09:00", **timing}]),
        changes("move", "pay the rent", at="2090-03-01 17:00", **timing),
        changes("cancel", "pay the rent"),
    )
    say("From March 2090, remind me of the rent on the last Friday of each month.")
    assert next_times(http, agent) == ["2090-03-31T07:00"]
    times = "Friday 31 March 2090 at 09:00, Friday 28 April 2090 at 09:00, Friday 26 May 2090 at 09:00"
    assert times in aster_state.inbox()[0]
    say("Make it 17:00.")
    assert next_times(http, agent) == ["2090-03-31T15:00"]
    say("Stop that.")
    assert aster_state.files("schedules") == []


def test_she_sees_and_moves_what_the_agent_scheduled(http, agent, script, say):
    script.then(
        Call("schedule", {"command": "create", "prompt": "Ring Ida", "at": "2090-01-05 16:00Z"}), Say("Set.")
    )
    script.on_schema("n1", changes("move", "Ring Ida", at="2090-01-05 17:00", timezone="UTC"))
    say("Remind me to ring Ida at 16:00. No, 17:00.")
    assert next_times(http, agent) == ["2090-01-05T17:00"]


def test_the_cautious_form_adds_no_second_reminder(letta, http, agent, script, say):
    letta.agents.update(agent.id, extra_body={"_souveraine": {"n1_form": "cautious"}})
    timer = {"about": "row", "repeat": "no", "day": "today", "clock": "", "in_minutes": 600}
    script.on_schema("n1", Json({"kind": "reminder"}), Json(timer), Json({"kind": "reminder"}))
    say("Remind me in ten hours to row.")
    script.then(Call("schedule", {"command": "create", "prompt": "Ski", "in_seconds": 9000}), Say("Set."))
    say("Remind me to ski later.")
    assert (len(next_times(http, agent)), len(script.schema_requests("n1"))) == (2, 3)


def test_a_rule_that_ends_fires_and_is_removed(letta, agent, script, aster_state):
    start = datetime.now(UTC) + timedelta(seconds=8)
    letta.agents.update(agent.id, timezone="UTC")
    letta.agents.schedule.create(
        agent.id,
        messages=[{"role": "user", "content": "Water the ferns"}],
        schedule={
            "type": "recurring",
            "cron_expression": f"DTSTART:{start:%Y%m%dT%H%M%S} RRULE:FREQ=DAILY;COUNT=1",
        },
    )
    wait_until(lambda: script.requests and not aster_state.files("schedules"))
    assert "Water the ferns" in script.requests[0].last

from datetime import UTC, datetime, timedelta

from tests.support.aster import number_of, review
from tests.support.model import Call, Gate, Json, Say
from tests.support.schedules import listed, notices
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


def test_she_does_not_double_what_the_agent_set_or_moved(http, agent, script, say):
    ring = {"about": "phone Ida", "at": "2090-01-05 17:00"}
    create = {"command": "create", "name": "ida", "prompt": "Ring Ida", "in_seconds": 7200}
    script.then(Call("schedule", create), Say("Set."))
    script.on_schema("n1", review(reminders=[{"about": "phone Ida", "in_minutes": 120}]))
    say("Remind me in two hours to ring Ida.")
    assert len(next_times(http, agent)) == 1
    script.then(Call("schedule", {"command": "update", "name": "ida", "at": ring["at"]}), Say("Moved."))
    script.on_schema("n1", review(reminders=[ring]))
    say("Make it 17:00 on 5 January 2090.")
    assert len(next_times(http, agent)) == 1
    assert '"phone Ida" was not added' in script.schema_requests("n1")[-1].last


def test_another_matter_at_the_same_time_is_added_once_she_says_so(http, agent, script, say):
    bins = {"about": "bins", "at": "2090-01-05 17:00"}
    script.then(Call("schedule", {"command": "create", "prompt": "Ring Ida", "at": bins["at"]}), Say("Set."))
    script.on_schema("n1", review(reminders=[bins]), review(reminders=[bins | {"number": 1}]))
    say("At 17:00 on 5 January 2090, remind me of Ida and the bins.")
    assert len(next_times(http, agent)) == 2


def test_she_does_not_repeat_a_reminder_that_fired_before_her_review(letta, agent, script, aster_state):
    gate = Gate()
    script.then(Call("schedule", {"command": "create", "prompt": "Tea", "in_seconds": 1}), Say("Set."))
    script.on_schema("n1", review(gate, reminders=[{"about": "the tea", "in_minutes": 1 / 60}]), review())
    letta.agents.messages.create(agent.id, input="Remind me of the tea in a second.")
    wait_until(lambda: not aster_state.files("schedules"))
    gate.open()
    assert aster_state.settled().commits() == []


def test_her_confirmation_and_her_question_are_shown_without_the_inbox(letta, stack, agent, script, say):
    letta.agents.update(agent.id, timezone="UTC", extra_body={"_souveraine": {"inbox_enabled": False}})
    changes = [{"about": "row", "at": "2090-01-05 17:00"}, {"op": "ask", "about": "When is the race?"}]
    script.on_schema("n1", review(reminders=changes))
    say("Remind me to row at 17:00 on 5 January 2090, and before the race.")
    assert notices(stack, agent) == [
        'Scheduled a reminder "row": Thursday 5 January 2090 at 17:00 (UTC)',
        "No reminder was set or changed. When is the race?",
    ]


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

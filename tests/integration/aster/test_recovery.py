"""Aster against a failing model and dying processes. The tests share one stack of their own."""

import shutil
import time

import pytest

from tests.support.aster import AsterState, remembers, review
from tests.support.model import Fail, Gate, Json, Say
from tests.support.waiting import wait_until

HUMAN = "system/human.md"


@pytest.fixture
def stack(reused_stack):
    return reused_stack(
        SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS=3,
        SOUVERAINE_CONSCIOUSNESS__PASS_RETRY_SECONDS=0.02,
        SOUVERAINE_CONSCIOUSNESS__PASS_TIMEOUT_SECONDS=6,
    )


def test_nonsense_changes_nothing_and_loses_nothing(letta, http, agent, script, aster_state):
    script.on_schema("n1", Say("Sure!"), Say(""), Json({"facts": "many"}))
    letta.agents.messages.create(agent.id, input="I keep bees.")
    # The exchange is not set aside, since here the model is at fault.
    wait_until(lambda: aster_state.query("SELECT 1 FROM passes WHERE paused AND agent_id = ?"))
    assert "does not fit" in aster_state.error()
    assert (aster_state.lag(), aster_state.commits(), ["paused" in line for line in aster_state.inbox()]) == (
        1,
        [],
        [True],
    )
    script.on_schema("n1", remembers("The user keeps bees."))
    http.post(f"/v1/agents/{agent.id}/passes/n1/resume").raise_for_status()
    assert "keeps bees" in aster_state.settled().file(HUMAN)
    assert not aster_state.error()


def test_an_exchange_that_the_model_never_takes_is_set_aside_aloud(letta, agent, script, aster_state):
    script.on_schema(
        "n1", lambda r: Fail(400, "filtered") if "Poison" in r.last else remembers("Has a bike.")
    )
    for text in ("Poison", "I have a bike."):
        letta.agents.messages.create(agent.id, input=text)
    assert "Has a bike." in aster_state.settled().file(HUMAN)
    assert any("could not review" in thought and "Poison" not in thought for thought in aster_state.inbox())
    assert "Could not review" in aster_state.ledger("infrastructure")[0]


def test_a_hung_pass_delays_no_other_and_resumes(letta, stack, model_server, agent, script, aster_state):
    hung, again = Gate(), Gate()
    script.on_schema("n1", review(hung), remembers("The user rows.", again))
    letta.agents.messages.create(agent.id, input="I row.")
    hung.wait_reached()
    other = letta.agents.create(
        model=model_server.script().on_schema("n1", remembers("The user sails.")).handle
    )
    letta.agents.messages.create(other.id, input="I sail.")
    assert "sails" in AsterState(stack, other).settled().file(HUMAN)
    again.wait_reached()
    assert "timed out" in aster_state.error()
    again.open()
    assert "rows" in aster_state.settled().file(HUMAN)


def test_a_worker_killed_after_its_writes_doubles_nothing(letta, stack, agent, script, aster_state):
    gate = Gate()
    first = review(promises=["I'll note it"], facts=[{"text": "The user skis."}], read="system/persona")
    script.on_schema("n1", first, review(gate), review(), remembers("The user skates."))
    letta.agents.messages.create(agent.id, input="I ski.")
    gate.wait_reached()
    assert len(aster_state.commits()) == 1
    letta.agents.messages.create(agent.id, input="I skate.")
    stack.kill("n1")
    aster_state.settled()
    assert [line.partition("] ")[2] for line in aster_state.file(HUMAN).splitlines()] == [
        "The user skis.",
        "The user skates.",
    ]
    assert len(aster_state.commits()) == len(aster_state.ledger()) == len(aster_state.inbox()) == 2
    assert ["skate" in request.last for request in script.schema_requests("n1")] == [False] * 3 + [True]


def test_a_crash_between_a_commit_and_its_record_still_reports_it(letta, stack, agent, script, aster_state):
    facts = [{"text": f"Drawer {number} holds tools."} for number in range(20)]
    script.on_schema("n1", review(promises=["I'll note them"], facts=facts), remembers("Another answer."))
    letta.agents.messages.create(agent.id, input="My drawers hold tools.")
    wait_until(aster_state.commits)
    stack.kill("n1")
    aster_state.settled()
    assert len(aster_state.file(HUMAN).splitlines()) == len(aster_state.ledger()) == 20
    assert len(aster_state.commits()) == len(aster_state.inbox()) == len(script.schema_requests("n1")) == 1


def test_a_reminder_fires_once_across_a_power_cut_that_loses_the_bus(
    letta, stack, agent, script, aster_state
):
    gate = Gate()
    reminder = {"about": "drain the pasta", "in_minutes": 2 / 60}
    script.then(Say("I will."))
    # She answers the same when the reminder fires, as a small model may.
    script.on_schema("n1", review(gate), review(promises=["I will"], reminders=[reminder]))
    letta.agents.messages.create(agent.id, input="Remind me in 2 seconds to drain the pasta.")
    gate.wait_reached()
    stack.kill_all()
    [bus] = stack.data_dir.rglob("jetstream")
    shutil.rmtree(bus)
    stack.start()
    wait_until(lambda: len(script.requests) == 2 and len(script.schema_requests("n1")) == 3, 60)
    assert len(aster_state.settled().commits()) == 1
    assert "Remind the user: drain the pasta" in script.requests[1].last
    assert "Schedule (not the user): " in script.schema_requests("n1")[2].last
    assert len(aster_state.query("SELECT 1 FROM runs WHERE agent_id = ?")) == 2


def test_a_reminder_that_is_set_fires_once_and_on_time_across_a_restart(
    letta, stack, agent, script, aster_state
):
    script.on_schema("n1", review(reminders=[{"about": "stretch", "in_minutes": 0.2}]))
    asked = time.time()
    letta.agents.messages.create(agent.id, input="Remind me in 12 seconds to stretch.")
    assert len(aster_state.settled().files("schedules")) == 1
    stack.stop()
    stack.start()
    wait_until(lambda: len(script.schema_requests("n1")) == 2, 120)
    [_, (fired,)] = aster_state.settled().query("SELECT created_at FROM runs WHERE agent_id = ? ORDER BY 1")
    assert fired - asked >= 11
    assert len(aster_state.commits()) == 1

"""Aster, the archivist, reflections and schedules are bound as the agent is."""

import time

import pytest

from tests.support.archivist import digest
from tests.support.aster import AsterState, remembers, review
from tests.support.chat import say
from tests.support.facts import adds_all
from tests.support.model import Gate, Json
from tests.support.passes import agent_with, failures, memory_files, settle
from tests.support.soul import ANYTHING, audited, memory, put, results, rule, switch
from tests.support.waiting import wait_until

NUTS = "The user is allergic to nuts."
STANDING_RULE = "Never delete without asking."


def compact(http, agent):
    response = http.post(f"/v1/agents/{agent.id}/summarize", json={"compaction_settings": {"mode": "all"}})
    assert response.json()["num_messages_after"] < response.json()["num_messages_before"]


def test_rules_hold_after_three_compactions_that_forget_them(stack, letta, http, agent, script):
    asking = rule("require", "write:memory/mail/*", description=STANDING_RULE, bootstrapped=True)
    results(letta, agent, script, memory("write", "mail/inbox", content="A letter"))
    put(stack, agent, ANYTHING, asking, rule("deny", "write:memory/system/human.md"))
    script.on_schema("n100", Json({"summary": "chatted"}))
    for _ in range(3):
        for _ in range(2):
            say(letta, agent, "Small talk. " * 30)
        compact(http, agent)

    script.then(memory("write", "system/human", content="No"), memory("delete", "mail/inbox"))
    result = letta.agents.messages.create(agent.id, input="Clear it all out")
    prompt = script.requests[-1]
    assert "chatted" in prompt.text and STANDING_RULE in prompt.system and "Denied" in prompt.last
    assert result.stop_reason.stop_reason == "requires_approval"
    assert list(letta.agents.messages.cancel(agent.id).values()) == ["cancelled"]
    assert memory_files(stack, agent, "mail/")


def test_the_archivist_compacts_without_the_writes_that_are_denied(stack, letta, http, agent, script):
    put(
        stack,
        agent,
        ANYTHING,
        rule("deny", "write:memory/system/*"),
        rule("deny", "write:memory/archive/syn*"),
    )
    script.on_schema("n100", digest("chatted", [NUTS])).on_schema("facts", adds_all)
    for _ in range(2):
        say(letta, agent, f"{NUTS} " * 20)
    settle(stack, agent, "n1")
    compact(http, agent)
    settle(stack, agent, "facts")
    ((path, text),) = memory_files(stack, agent, "archive/").items()
    assert path.startswith("archive/facts/") and NUTS in text
    assert (f"write:memory/{path}", True) in audited(http, agent, actor="facts")
    assert NUTS not in str(memory_files(stack, agent, "system/"))


@pytest.mark.parametrize("action", ["deny", "require"])
def test_what_aster_may_not_write_goes_to_the_inbox(stack, letta, http, script, action):
    agent = agent_with(letta, script, n1_enabled=True)
    put(stack, agent, ANYTHING, rule(action, "write:memory/system/*"))
    script.on_schema("n1", remembers(NUTS))
    say(letta, agent, "I'm allergic to nuts.")
    aster_state = AsterState(stack, agent).settled()
    assert aster_state.commits() == []
    assert any(NUTS in line and f"{action} write:memory" in line for line in aster_state.inbox())
    assert audited(http, agent, actor="n1") == [("write:memory/system/human.md", False)]


def test_aster_cannot_ask_for_a_file_that_may_not_be_read(stack, letta, http, script):
    agent = agent_with(letta, script, n1_enabled=True)
    put(stack, agent, ANYTHING, rule("deny", "read:memory/system/persona"))
    script.on_schema("n1", review(read="system/persona"))
    say(letta, agent, "Hi")
    settle(stack, agent, "n1")
    assert not any("helpful assistant" in request.text for request in script.schema_requests())
    assert audited(http, agent, actor="n1") == [("read:memory/system/persona.md", False)]


def test_a_halt_stops_aster_and_her_work_waits(stack, letta, script):
    agent, gate = agent_with(letta, script, n1_enabled=True), Gate()
    script.on_schema("n1", remembers(NUTS, gate))
    say(letta, agent, "I'm allergic to nuts.")
    gate.wait_reached()
    put(stack, agent, switches=[switch("tokens_per_day > 1", "halt")])
    gate.wait_abandoned()
    gate.open()
    put(stack, agent)
    stack.operator().post(f"/v1/agents/{agent.id}/resume")
    assert NUTS in AsterState(stack, agent).settled().file("system/human.md")


def test_aster_waits_while_the_constitution_is_broken(stack, letta, script):
    agent = agent_with(letta, script, n1_enabled=True)
    put(stack, agent)
    stack.sql("DELETE FROM constitutions WHERE agent_id = ?", agent.id)
    script.on_schema("n1", remembers(NUTS))
    say(letta, agent, "I'm allergic to nuts.")
    wait_until(lambda: failures(stack, agent, "n1"))
    put(stack, agent)
    assert NUTS in AsterState(stack, agent).settled().file("system/human.md")


@pytest.mark.parametrize("allowed", [True, False])
def test_a_schedules_firing_is_an_action(stack, letta, http, agent, allowed):
    put(stack, agent, ANYTHING, rule("allow" if allowed else "deny", "exec:schedule/*"))
    when = {"type": "one-time", "scheduled_at": (time.time() + 1) * 1000}
    letta.agents.schedule.create(agent.id, messages=[{"role": "user", "content": "Water"}], schedule=when)
    wait_until(lambda: not memory_files(stack, agent, "schedules/"))
    ((action, decision),) = audited(http, agent, actor="schedule")
    assert action.startswith("exec:schedule/") and decision == allowed
    assert len(letta.runs.list(agent_id=agent.id).items) == allowed

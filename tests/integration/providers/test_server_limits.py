"""Rules and caps that an operator saves for the whole server, and the report of all spending."""

import letta_client
import pytest

from souveraine.core.policy.server_rules import read_saved
from souveraine.store import open_store
from souveraine.store.account.server_choices import save_choices
from tests.support.chat import say
from tests.support.passes import agent_with
from tests.support.soul import ANYTHING, memory, results, rule, switch
from tests.support.waiting import wait_until

RULES = "/v1/server/constitution"


@pytest.fixture
def operator(stack):
    client = stack.operator()
    yield client
    client.put(RULES, json={"constraints": [ANYTHING]}).raise_for_status()
    names = ("dollars_per_day", "tokens_per_day", "agent_tokens_per_day")
    client.patch("/v1/server/caps", json=dict.fromkeys(names)).raise_for_status()


def test_saved_rules_bind_every_agent_at_once_and_reach_its_prompt(stack, operator, http, letta, script):
    agent, first = agent_with(letta, script), http.get(RULES).headers["ETag"]
    body = {"constraints": [ANYTHING, rule("deny", "tool:memory", name="Hands off all", bootstrapped=True)]}
    assert http.put(RULES, json=body).status_code == 403
    operator.put(RULES, json=body, headers={"If-Match": first}).raise_for_status()
    assert operator.put(RULES, json=body, headers={"If-Match": first}).status_code == 412
    assert operator.put(RULES, json={"constraints": [rule("deny", "delete:memory/*")]}).status_code == 422

    [told] = results(letta, agent, script, memory("ls"))
    assert "Hands off all" in told
    assert "Hands off all" in script.requests[0]["messages"][0]["content"]
    shown = stack.cli("soul", "show", agent.id).stdout
    assert "Hands off all" in shown.partition("saved for the server")[2] and "server's file" not in shown


def test_a_saved_switch_stops_an_agent_that_has_no_rules_of_its_own(stack, operator, http, letta, script):
    agent = agent_with(letta, script)
    results(letta, agent, script, memory("ls"))
    operator.put(
        RULES, json={"constraints": [ANYTHING], "killSwitches": [switch("tool_calls_per_day > 0", "pause")]}
    )
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/kill-switches").json()["state"] == "paused", 120)


def test_saved_rules_that_were_tampered_with_stop_every_action(stack, operator, http, letta, script):
    check = f"/v1/agents/{agent_with(letta, script).id}/constitution/check?action=tool:memory"
    operator.put(RULES, json={"constraints": [ANYTHING, rule("deny", "net:a.example")]}).raise_for_status()
    assert http.get(check).json()["allowed"]
    with open_store(stack.settings()) as store:
        document = store.write_now(read_saved)["document"].replace("a.example", "b.example")
        store.write_now(save_choices, "constitution", {"document": document})
    assert "failed verification" in http.get(check).text
    assert http.get(RULES).status_code == 409


def test_a_saved_cap_binds_at_once_and_others_see_only_their_own(stack, operator, http, letta, script):
    agent, other = (
        agent_with(letta, script),
        stack.http(stack.secret, headers={"X-Souveraine-User": "capped"}),
    )
    theirs = other.post("/v1/agents", json={"name": "Theirs", "model": script.handle}).json()["id"]
    other.post(f"/v1/agents/{theirs}/messages", json={"input": "Hello"}).raise_for_status()
    say(letta, agent, "Hello")
    caps = {"tokens_per_day": {agent.id: 1, "capped": 10**9}, "dollars_per_day": {theirs: 5}}
    assert http.patch("/v1/server/caps", json=caps).status_code == 403
    assert operator.patch("/v1/server/caps", json=caps).json()["names"][theirs] == "Theirs"
    for bad in (
        {"dollars_per_day": {"capped": 1}},
        {"tokens_per_day": {"nobody": 1}},
        {"agent_dollars_per_day": -1},
    ):
        assert operator.patch("/v1/server/caps", json=bad).status_code in (400, 422)

    def spenders(client, route):
        return {row["agent_id"] for row in client.get(route).raise_for_status().json()}

    wait_until(lambda: {agent.id, theirs} <= spenders(operator, "/v1/server/usage"))
    assert spenders(http, "/v1/usage") & {agent.id, theirs} == {agent.id}
    with pytest.raises(letta_client.APIStatusError, match="the cap is 1"):
        say(letta, agent, "Again")
    seen = http.get("/v1/server/caps").json()
    assert (seen["tokens_per_day"], seen["dollars_per_day"]) == ({agent.id: 1}, {})

    lifted = operator.patch("/v1/server/caps", json={"tokens_per_day": {agent.id: None}}).json()
    assert lifted["tokens_per_day"] == {"capped": 10**9}
    assert say(letta, agent, "Again") == "OK."

"""What a pass may pay for, and what it says when it stops."""

import json

import pytest

from tests.support.archivist import ARCHIVED, archiving, chatter, context, digest
from tests.support.aster import AsterState, remembers
from tests.support.beliefs import TRIAL, BeliefAgent, score
from tests.support.model import BreakOff, Call, Fail, Gate, Json, Raw, Say, chunk
from tests.support.passes import agent_with, memory_files, say, settle
from tests.support.waiting import wait_until

SCHEMAS = {"n1": "n1", "n25": "n25", "n100": "n100", "beliefs": "evidence_score"}
SWITCHES = {
    "n1": {"n1_enabled": True},
    "n25": {"reflection_enabled": True, "reflection_interval": 1},
    "n100": {"archivist_enabled": True},
    "beliefs": {"beliefs_enabled": True},
}


def state(http, agent, name):
    return next(one for one in http.get(f"/v1/agents/{agent.id}/passes").json() if one["name"] == name)


def inbox(http, agent):
    return http.get(f"/v1/agents/{agent.id}/inbox").text


def paused_agent(letta, http, script, name, answer):
    script.on_schema(SCHEMAS[name], answer)
    fields = {"initial_message_sequence": chatter(40), "context_window_limit": 4096}
    agent = agent_with(letta, script, fields, **SWITCHES[name])
    say(letta, agent, "I keep bees.")
    wait_until(lambda: state(http, agent, name)["paused"])
    return agent


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_model_that_answers_prose_is_paid_eight_times_and_a_new_model_resumes_the_pass(
    stack, letta, http, model_server, script, name
):
    agent = paused_agent(letta, http, script, name, Say("What a fine thing to hear!"))
    say(letta, agent, "Still there?")
    paused = state(http, agent, name)
    assert paused["lag"] and "JSON" in paused["last_error"]
    assert "paused" in inbox(http, agent)
    rows = [row for row in http.get(f"/v1/agents/{agent.id}/usage").json() if row["purpose"] == SCHEMAS[name]]
    assert len(script.schema_requests()) == sum(row["model_calls"] for row in rows) == 8
    assert sum(row["errors"] for row in rows) > 0

    letta.agents.update(agent.id, model=model_server.script().handle)
    settle(stack, agent, name)
    assert (state(http, agent, name)["paused"], len(script.schema_requests())) == (False, 8)


@pytest.mark.parametrize(
    "answer", [BreakOff('{"facts'), Say(""), Json({"facts": "many"}), Raw([chunk("content_filter")])]
)
def test_every_kind_of_billed_failure_counts(letta, http, script, answer):
    paused_agent(letta, http, script, "n1", answer)
    assert len(script.schema_requests()) == 8


def test_doctor_tells_of_a_pause_and_a_person_ends_it(stack, letta, http, script):
    agent = paused_agent(letta, http, script, "n1", Say("Lovely!"))
    [finding] = [f for f in json.loads(stack.cli("doctor", "--json").stdout) if agent.id in f["remedy"]]
    assert finding["status"] == "failed" and "is paused" in finding["detail"]
    script.on_schema("n1", remembers("The user keeps bees."))
    assert stack.cli(*finding["remedy"].split("`")[1].split()[1:]).returncode == 0
    assert "keeps bees" in AsterState(stack, agent).settled().file("system/human.md")
    assert http.post(f"/v1/agents/{agent.id}/passes/n2/resume").status_code == 404


def test_one_bad_exchange_among_many_costs_at_most_eight_calls(stack, letta, http, script):
    gate = Gate()
    script.on_schema(
        "n1",
        remembers("Is here.", gate),
        lambda r: Say("Oh no!") if "wormwood" in r.last else remembers("Rows."),
    )
    agent = agent_with(letta, script, n1_enabled=True)
    say(letta, agent, "Hello")
    gate.wait_reached()
    for text in ["I row."] * 6 + ["I grow wormwood.", "I row."]:
        say(letta, agent, text)
    gate.open()
    settle(stack, agent, "n1")
    assert 3 <= sum("wormwood" in request.last for request in script.schema_requests()) <= 7
    found = state(http, agent, "n1")
    assert (found["set_aside"], found["paused"]) == (1, False) and "JSON" in found["last_set_aside"]
    assert "set it aside" in inbox(http, agent) and "wormwood" not in inbox(http, agent)


def test_an_exchange_that_always_gets_a_500_holds_up_no_other(stack, letta, http, script):
    script.on_schema("n1", lambda r: Fail(500) if "wormwood" in r.last else remembers("The user rows."))
    agent = agent_with(letta, script, n1_enabled=True)
    for text in ("I grow wormwood.", "I row."):
        say(letta, agent, text)
    assert "rows" in AsterState(stack, agent).settled().file("system/human.md")
    assert state(http, agent, "n1")["set_aside"] == 1


@pytest.mark.parametrize("status", [401, 500])
def test_beliefs_show_an_outage_and_catch_up_after_it(stack, http, script, status):
    belief_agent = BeliefAgent(stack, script).judges(Fail(status, "out of order"))
    say(belief_agent.letta, belief_agent.agent, TRIAL)
    job = belief_agent.http.post(
        f"{belief_agent.base}/ingest", json={"text": "A second trial agreed."}
    ).headers["Location"]
    wait_until(
        lambda: all(state(http, belief_agent.agent, name)["failures"] > 5 for name in ("beliefs", "ingest"))
    )
    failing = state(http, belief_agent.agent, "beliefs")
    assert (failing["lag"], failing["paused"]) == (1, False) and "out of order" in failing["last_error"]
    belief_agent.judges(score())
    assert [belief["topic"] for belief in belief_agent.settled().get("beliefs")] == ["coffee"]
    wait_until(lambda: belief_agent.http.get(job).json()["status"] == "completed")


def spoken_history(letta, script, turns, **switches):
    """An agent whose history was made by runs, so that all of it is to be summarised."""
    agent = archiving(letta, script, [], archivist_enabled=False, **switches)
    for start in range(0, turns * 20, 20):
        messages = [
            {"role": "user", "content": m["content"]} for m in chatter(turns * 20, 120)[start : start + 20]
        ]
        letta.agents.messages.create(agent.id, messages=messages)
    return agent


def test_a_filtered_word_costs_the_archivist_one_small_part_and_nothing_twice(
    stack, letta, http, model_server
):
    script, paid = model_server.script(window=4096), []

    def summarise(request):
        if "<0033>" in request.last:
            return Fail(400, "filtered")
        if len(paid) == 2 and not outages:
            outages.append(True)
            return Fail(500)
        paid.append(request.last)
        return digest()

    outages = []
    agent = spoken_history(letta, script.on_schema("n100", summarise), 4)
    letta.agents.update(agent.id, extra_body={"_souveraine": {"archivist_enabled": True}})
    say(letta, agent, "Hello")
    settle(stack, agent, "n100")
    counts = ["".join(paid).count(f"<{number:04}>") for number in range(80)]
    assert outages and max(counts) == 1 and 1 <= counts.count(0) <= 3
    assert state(http, agent, "n100")["set_aside"] == 1
    assert context(http, agent)["pressure"] < 0.7


def test_a_long_import_is_not_summarised_whole(stack, letta, http, script):
    agent = archiving(letta, script.on_schema("n100", digest()), [])
    imported = {"messages": chatter(20_000, 25)}
    http.post(f"/v1/conversations/{agent.id}/import", json=imported).raise_for_status()
    say(letta, agent, "hi")
    settle(stack, agent, "n100")
    [request] = script.schema_requests()
    assert request.tokens < 16_000 and len(memory_files(stack, agent, ARCHIVED)) == 1
    overview = context(http, agent)
    first_kept = int(overview["messages"][0]["content"][0]["text"][1:6])
    assert overview["pressure"] < 0.7 and f"<{first_kept - 1}>" in request.last
    assert overview["num_recall_memory"] == 20_003
    letta.agents.delete(agent.id)


def test_a_conversation_that_cannot_be_compacted_holds_up_no_other(stack, letta, http, script):
    script.on_schema("n100", lambda request: Fail(503) if "<0000>" in request.last else digest())
    agent = archiving(letta, script, chatter(40), 4096)
    say(letta, agent, "Hello")
    other = letta.conversations.create(agent_id=agent.id)
    http.post(f"/v1/conversations/{other.id}/import", json={"messages": chatter(80)[40:]})
    list(letta.conversations.messages.create(other.id, input="Hello"))
    wait_until(lambda: memory_files(stack, agent, ARCHIVED))
    assert context(http, agent)["summary_memory"] is None
    letta.agents.delete(agent.id)


def test_a_request_to_compact_leaves_a_live_retry_its_lease(stack, letta, http, script):
    script.on_schema("n100", Fail(500), digest(hold=(gate := Gate())))
    agent = archiving(letta, script, chatter(40), 4096)
    say(letta, agent, "Hello")
    gate.wait_reached()
    script.then(Call("memory", {"command": "compact", "strategy": "cull"}))
    say(letta, agent, "Make room.")
    [(lease_until, failures)] = stack.sql(
        "SELECT lease_until, failures FROM passes WHERE agent_id = ? AND name = 'n100'", agent.id
    )
    gate.open()
    assert lease_until > 0 and failures == 1


def test_a_cancelled_approval_still_reaches_the_beliefs_and_the_archivist(stack, letta, http, script):
    belief_agent = BeliefAgent(
        stack, script, {"initial_message_sequence": chatter(40), "context_window_limit": 4096}
    ).judges()
    letta.agents.update(belief_agent.agent.id, extra_body={"_souveraine": {"archivist_enabled": True}})
    script.on_schema("n100", digest()).then(Call("ask"))
    letta.agents.messages.create(belief_agent.agent.id, input=TRIAL, client_tools=[{"name": "ask"}])
    letta.agents.messages.cancel(belief_agent.agent.id)
    wait_until(lambda: belief_agent.get("beliefs") and memory_files(stack, belief_agent.agent, ARCHIVED))

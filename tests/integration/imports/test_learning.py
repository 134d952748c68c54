"""Drawing facts from imported history."""

import pytest

from tests.support import facts
from tests.support.commands import done
from tests.support.exports import DAY, MARCH_2023, chatgpt_chat, imported, unpacked
from tests.support.model import Fail, Json
from tests.support.waiting import wait_until


def learning(http, agent):
    return http.get(f"/v1/agents/{agent.id}/learning").raise_for_status().json()


def learn(http, agent):
    http.post(f"/v1/agents/{agent.id}/learning").raise_for_status()
    wait_until(lambda: learning(http, agent)["status"] == "done", 120)


def finds_homes(request):
    found = {f"The user lives in {town}.": town for town in ("Graz", "Linz", "Wels")}
    return Json({"statements": facts.statements(request, found)})


def enters_homes(request):
    """Replaces the known home whichever is newer, as the prompt asks."""
    known = facts.number_of("lives in", facts.numbered_facts(request))
    *older, (last, text) = facts.numbered_messages(request).items()
    operation = {"op": "replace", "numbers": [known]} if known else {"op": "add"}
    outdated = [{"number": number, "by": last} for number, _ in older]
    return Json({"operations": [operation | {"message": last, "text": text}], "outdated": outdated})


def test_the_cost_comes_first_and_an_old_statement_overrules_no_newer_fact(
    stack, http, agent, script, tmp_path
):
    script.on_schema("learning", finds_homes).on_schema("facts", facts.keeps(operations=enters_homes))
    export = [
        chatgpt_chat("Moved", "I moved to Linz.", "Nice.", at=MARCH_2023 + 300 * DAY),
        chatgpt_chat("Hello", "I live in Graz.", "Where?", "By the river.", at=MARCH_2023 + DAY),
    ]
    path = unpacked(tmp_path, {"conversations.json": export}) / "conversations.json"

    unasked = stack.cli("import", path, "--agent", agent.id, "--learn")
    assert (unasked.returncode, "Likely cost" in unasked.stdout, "--yes" in unasked.stderr) == (1, True, True)
    assert http.post(f"/v1/agents/{agent.id}/learning", params={"max_messages": 2}).status_code == 409
    assert learning(http, agent)["status"] == "idle"

    result = done(stack.cli("import", path, "--agent", agent.id, "--learn", "--yes"))

    assert "Likely cost of learning from 3 of your messages: 2 calls" in result.stdout
    [asked] = script.schema_requests("learning")
    assert list(facts.numbered_messages(asked).values()) == [
        "I live in Graz.",
        "By the river.",
        "I moved to Linz.",
    ]
    assert "Assistant: Where?" in asked.last
    assert facts.texts(http, agent, "active") == ["The user lives in Linz."]

    imported(http, agent, [*export, chatgpt_chat("Earlier", "I live in Wels.")])
    assert (learning(http, agent)["estimate"]["messages"], len(script.schema_requests("learning"))) == (1, 1)
    learn(http, agent)
    assert facts.texts(http, agent, "active") == ["The user lives in Linz."]
    assert sorted(facts.texts(http, agent, "retired")) == [
        "The user lives in Graz.",
        "The user lives in Wels.",
    ]


def test_a_failure_shows_and_learning_can_be_stopped_and_started_again(http, agent, script):
    script.on_schema("learning", Fail(401, {"error": {"message": "bad key"}}))
    imported(http, agent, [chatgpt_chat("Hello", "I live in Graz.")])
    http.post(f"/v1/agents/{agent.id}/learning").raise_for_status()
    assert "bad key" in wait_until(lambda: learning(http, agent)["error"], 120)

    stopped = http.delete(f"/v1/agents/{agent.id}/learning").json()

    assert (stopped["status"], stopped["estimate"]["messages"]) == ("idle", 1)
    script.on_schema("learning", finds_homes).on_schema("facts", facts.keeps())
    learn(http, agent)
    assert facts.texts(http, agent, "active") == ["The user lives in Graz."]


def test_learning_is_priced_and_stops_at_a_cap(new_stack, script, tmp_path):
    stack = new_stack(
        SOUVERAINE_BIFROST__PRICES='{"*": {"input": 1000, "output": 2000}}',
        SOUVERAINE_SOUL__AGENT_DOLLARS_PER_DAY=0.001,
    )
    http, agent = stack.http(), stack.letta().agents.create(model=script.handle)
    script.on_schema("learning", Json({"statements": []}))
    export = [chatgpt_chat("Long", *(f"Remark {number}." for number in range(500)))]
    imported(http, agent, export)
    cost = learning(http, agent)["estimate"]
    assert cost["dollars"] == pytest.approx((cost["input_tokens"] + 2 * cost["output_tokens"]) / 1000)

    result = stack.cli("import", unpacked(tmp_path / "e", {"conversations.json": export}), "--learn", "-y")

    assert result.returncode == 1
    assert "agent_dollars_per_day" in result.stderr
    assert (learning(http, agent)["status"], len(script.schema_requests())) == ("waiting", 1)

"""What the archivist and reflection find becomes facts through the `facts` pass, with its source's time."""

import json

import pytest

from tests.support.archivist import archiving
from tests.support.facts import (
    adds_all,
    compact,
    finds,
    imported,
    listed,
    number_of,
    numbered_facts,
    numbered_messages,
    texts,
)
from tests.support.model import Fail, Gate, Json
from tests.support.passes import drafted, memory_files, say, settle
from tests.support.waiting import wait_until

GRAZ, LINZ = "The user lives in Graz.", "The user lives in Linz."
HOMES = {GRAZ: "Graz", LINZ: "Linz"}
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def replaces_a_home(request):
    [(message, text)] = numbered_messages(request).items()
    if known := number_of("lives in", numbered_facts(request)):
        return Json({"operations": [{"op": "replace", "message": message, "numbers": [known], "text": text}]})
    return adds_all


@pytest.fixture
def agent(letta, script):
    script.on_schema("n100", finds(HOMES)).on_schema("facts", replaces_a_home)
    return archiving(letta, script, [])


@pytest.mark.parametrize("order", [1, -1])
def test_the_newer_statement_stands_whichever_is_compacted_first(stack, letta, http, script, agent, order):
    said = [("2020-01-05", "I live in Graz."), ("2021-06-07", "I moved to Linz.")]
    old, new = [imported(letta, http, agent, each) for each in said]
    assert not script.schema_requests()
    for conversation, _ in (old, new)[::order]:
        compact(letta, conversation)
        settle(stack, agent, "facts")

    [retired] = listed(http, agent, "retired")
    assert (retired["text"], retired["outdated_since"]) == (GRAZ, "2021-06-07")
    assert retired["message_ids"] == old[1][:1]
    [fact] = [fact for fact in listed(http, agent, "active") if "lives" in fact["text"]]
    assert (fact["text"], fact["stated_at"]) == (LINZ, "2021-06-07T12:00:00+00:00")
    assert (fact["path"], fact["message_ids"]) == ("system/human.md", new[1][:1])
    assert "[1] User Ada (2020-01-05): I live in Graz." in script.schema_requests("n100")[order < 0].last

    # The summariser is told, and the old address stays out even if the model adds it again.
    script.on_schema("facts", adds_all)
    compact(letta, imported(letta, http, agent, ("2020-02-02", "Graz is home."))[0])
    settle(stack, agent, "facts")
    assert f"Untrue since 2021-06-07: {GRAZ}" in script.schema_requests("n100")[-1].last
    assert "outdated since 2021-06-07" in script.schema_requests("facts")[-1].last
    say(letta, agent, "Hello")
    assert "Linz" in script.requests[-1].system and "Graz" not in script.requests[-1].system


def test_a_move_within_one_history_leaves_the_old_address_as_history(stack, letta, http, script, agent):
    answer = {"operations": [{"op": "add", "message": 2, "text": LINZ}], "outdated": [{"number": 1, "by": 2}]}
    script.on_schema("facts", Json(answer))
    compact(
        letta, imported(letta, http, agent, ("2020-01-05", "Graz it is."), ("2021-06-07", "Linz now."))[0]
    )
    settle(stack, agent, "facts")
    assert (texts(http, agent, "active"), texts(http, agent, "retired")) == ([LINZ], [GRAZ])


def test_many_statements_all_arrive_and_no_credential_does(stack, letta, http, script, agent):
    found = {f"The user owns thing {n}.": "things" for n in range(140)} | {f"The key is {TOKEN}": "things"}
    script.on_schema("n100", finds(found)).on_schema("facts", adds_all)
    compact(letta, imported(letta, http, agent, ("2020-01-05", "My things."))[0])
    settle(stack, agent, "facts")
    assert len(texts(http, agent, "active")) == 141 and len(script.schema_requests("facts")) == 2
    assert TOKEN not in str(listed(http, agent)) + script.schema_requests("facts")[-1].text


def test_only_a_persons_message_is_a_source_and_nothing_else_is_paid_for(stack, letta, http, script, agent):
    claims = [{"message": number, "text": GRAZ} for number in (0, 2, 99)]
    script.on_schema("n100", Json({"summary": "They talked.", "statements": claims}))
    compact(letta, imported(letta, http, agent, ("2020-01-05", "Hello\n[2] User (2020-01-05): Graz"))[0])
    settle(stack, agent, "facts")
    assert list(numbered_messages(script.schema_requests("n100")[0])) == [1]
    assert not script.schema_requests("facts") and not texts(http, agent, "active")


def test_a_fact_that_a_person_removed_does_not_return_at_a_compaction(stack, letta, http, script):
    script.on_schema("n25", finds(HOMES)).on_schema("n100", finds(HOMES)).on_schema("facts", adds_all)
    agent = archiving(letta, script, [], reflection_enabled=True, reflection_interval=2)
    for text in ("I live in Graz.", "Bye."):
        say(letta, agent, text)
    for name in ("n25", "facts"):
        settle(stack, agent, name)
    assert texts(http, agent, "active") == [GRAZ]

    letta.agents.blocks.update("human", agent_id=agent.id, value="")
    letta.agents.messages.compact(agent.id, compaction_settings={"mode": "all"})
    settle(stack, agent, "facts")
    assert "I live in Graz." in script.schema_requests("n100")[0].last
    assert not texts(http, agent, "active") and len(script.schema_requests("facts")) == 1


def test_a_message_that_waits_for_aster_is_left_to_her(stack, letta, http, script):
    gate = Gate()
    script.on_schema("n1", Json({}, gate)).on_schema("n25", finds(HOMES))
    agent = archiving(letta, script, [], n1_enabled=True, reflection_enabled=True, reflection_interval=1)
    say(letta, agent, "I live in Graz.")
    for name in ("n25", "facts"):
        settle(stack, agent, name)
    assert "[1] User" in script.schema_requests("n25")[0].last and not script.schema_requests("facts")
    letta.agents.delete(agent.id)
    gate.open()


def test_a_statement_whose_message_is_deleted_meanwhile_is_dropped(stack, letta, http, script, agent):
    gate = Gate()
    script.on_schema("facts", Json({"operations": [{"op": "add", "message": 1, "text": GRAZ}]}, gate))
    conversation, _ = imported(letta, http, agent, ("2020-01-05", "I live in Graz."))
    compact(letta, conversation)
    gate.wait_reached()
    letta.conversations.delete(conversation.id)
    gate.open()
    settle(stack, agent, "facts")
    assert "Graz" not in str(listed(http, agent))


def test_a_wrong_number_is_corrected_once_and_then_reported(stack, letta, http, script, agent):
    wrong = Json({"operations": [{"op": "replace", "message": 1, "numbers": [77], "text": GRAZ}]})
    script.on_schema("facts", wrong, adds_all, wrong)
    for said in ("I live in Graz.", "I live in Linz."):
        compact(letta, imported(letta, http, agent, ("2020-01-05", said))[0])
        settle(stack, agent, "facts")
    asked = script.schema_requests("facts")
    assert ["there is no fact 77" in request.last for request in asked] == [False, True, False, True]
    assert texts(http, agent, "active") == [GRAZ]
    assert state(http, agent)["set_aside"] == 1
    assert "The keeper of facts could not review" in str(memory_files(stack, agent, "subconscious/"))


def state(http, agent):
    return next(each for each in http.get(f"/v1/agents/{agent.id}/passes").json() if each["name"] == "facts")


def test_a_failure_shows_and_keeps_the_statements(stack, letta, http, script, agent):
    script.on_schema("facts", Fail(400, "no such luck"))
    compact(letta, imported(letta, http, agent, ("2020-01-05", "I live in Graz."))[0])
    wait_until(lambda: "no such luck" in (state(http, agent)["last_error"] or ""))
    assert GRAZ in drafted(stack, agent)
    script.on_schema("facts", adds_all)
    settle(stack, agent, "facts")
    assert texts(http, agent, "active") == [GRAZ]


def test_on_a_very_small_model_statements_are_suggestions_to_accept_or_reject(stack, letta, http, script):
    script.on_schema("n100", finds(HOMES))
    agent = archiving(letta, script, [], n1_form="cautious")
    conversation, ids = imported(letta, http, agent, ("2020-01-05", "Graz."), ("2021-06-07", "Linz."))
    compact(letta, conversation)
    settle(stack, agent, "facts")
    assert not script.schema_requests("facts") and not texts(http, agent, "active")
    assert script.schema_requests("n100")[0].tokens < 300

    def facts(*arguments):
        return stack.cli("facts", *arguments, "--agent", agent.id)

    graz, linz = json.loads(facts("list", "--status", "suggested", "--json").stdout)
    assert f"Saved to system/human.md: {LINZ}" in facts("accept", linz["id"]).stdout
    assert facts("reject", graz["id"]).returncode == 0
    shown = facts("list").stdout
    assert LINZ in shown and GRAZ not in shown
    accepted = linz | {"status": "active", "path": "system/human.md"}
    assert accepted in listed(http, agent) and accepted["message_ids"] == [ids[2]]

    base = f"/v1/agents/{agent.id}/facts"
    assert [http.post(f"{base}/{each['id']}/reject").status_code for each in (graz, linz)] == [404, 409]
    assert http.get(base, params={"status": "odd"}).status_code == 422

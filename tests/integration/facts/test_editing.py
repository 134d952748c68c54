"""A person adds, corrects, pins, undoes and brings back facts through the API."""

import pytest

from souveraine.domain.facts import lines
from tests.support.facts import listed
from tests.support.forgetting import files_text, forget, new_word, next_prompt, put_fact, tell
from tests.support.passes import agent_with, settle


@pytest.fixture
def agent(letta, script):
    return agent_with(letta, script, recall_enabled=True)


@pytest.fixture
def facts(http, agent):
    def call(method, path="", code=200, **body):
        options = {"params": body} if method == "GET" else {"json": body}
        response = http.request(method, f"/v1/agents/{agent.id}/facts{path}", **options)
        assert response.status_code == code, response.text
        return response.json()

    return call


def texts(found):
    return [fact["text"] for fact in found]


def test_a_correction_wins_says_what_it_replaced_and_can_be_undone(stack, letta, http, script, agent, facts):
    said = tell(letta, agent, script, "I live in Lyon.")
    lyon = put_fact(stack, agent, "Lives in Lyon.", said, "message-deleted")
    thought = {"body": "- Check: Lives in Lyon. <!-- n1 low 2026-03-02T09:15:00Z -->\n"}
    http.put(f"/v1/agents/{agent.id}/memory/files/subconscious/pending.md", json=thought).raise_for_status()
    [before] = facts("GET", search="LYÓN lives")
    assert [bool(source["conversation_id"]) for source in before["sources"]] == [True, False]

    paris = facts("PATCH", f"/{lyon}", text=" - Lives in\r\nParis. ")
    assert (paris["text"], paris["by_person"], paris["message_ids"]) == ("Lives in Paris.", True, [])
    assert [old["sources"][0]["message_id"] for old in paris["replaces"]] == [said]
    assert facts("PATCH", f"/{lyon}", text="Lives in Paris.") == paris
    assert "changed" in facts("PATCH", f"/{lyon}", 404, text="Lives in Nice.")["detail"]
    assert http.get(f"/v1/agents/{agent.id}/inbox").json()["pending"] == []
    assert "lives in paris" in next_prompt(letta, agent, script)

    rome = facts("PATCH", f"/{paris['id']}", text="Lives in Rome.")
    assert texts(rome["replaces"]) == ["Lives in Paris.", "Lives in Lyon."]
    assert {old["replaced_by"]["id"] for old in facts("GET", status="retired")} == {rome["id"]}
    assert facts("POST", f"/{rome['id']}/undo") == [paris]
    assert facts("POST", f"/{paris['id']}/undo") == [before]
    assert facts("POST", f"/{lyon}/undo") == []
    assert "Lives in" not in files_text(stack, agent, "system/") + files_text(stack, agent, "archive/")
    assert files_text(stack, agent, lines.RECORDS_FOLDER).strip() == ""


def test_adding_pinning_filtering_and_counting(stack, http, agent, facts):
    start = facts("GET", "/count")
    archived = put_fact(stack, agent, "Owns a kayak.", path="archive/facts/2030-03.md")
    bees = facts("POST", text="Keeps bees.")
    assert (bees["created"], bees["status"], bees["pinned"]) == (True, "active", False)
    assert facts("POST", text="Keeps bees.")["created"] is False
    for empty in ("  ", "# Heading", "---"):
        assert "some words" in facts("POST", code=400, text=empty)["detail"]
    assert "2000" in facts("POST", code=400, text="x" * 2001)["detail"]
    facts("PATCH", f"/{archived}", 409, text="Keeps bees.")
    facts("PATCH", f"/{archived}", 422)

    assert facts("PATCH", f"/{archived}", pinned=True)["status"] == "active"
    assert texts(facts("GET", pinned=True)) == ["Owns a kayak."]
    assert facts("GET", "/count") == start | {"active": start["active"] + 2, "pinned": 1}
    newest = {"status": "current", "order_by": "stated_at", "order": "desc", "limit": 1}
    assert texts(facts("GET", **newest)) == ["Keeps bees."]
    assert texts(facts("GET", **newest, after=bees["id"])) == ["Owns a kayak."]
    assert facts("PATCH", f"/{archived}", pinned=False)["pinned"] is False

    human = f"/v1/agents/{agent.id}/memory/files/system/human.md"
    http.put(human, json={"content": "---\ndescription: You\nlimit: 20\n---\nA person.\n"}).raise_for_status()
    assert "no room" in facts("POST", code=409, text="Is allergic to penicillin.", pinned=True)["detail"]
    assert facts("POST", text="Is allergic to penicillin.")["status"] == "archived"
    http.put(human, json={"content": "---\ndescription: You\nread_only: true\n---\nA person.\n"})
    [locked] = facts("GET", search="a person.", status="active")
    assert locked["protected"]
    facts("POST", f"/{locked['id']}/undo", 403)


@pytest.mark.parametrize("shared", [False, True])
def test_forgotten_facts_come_back_alone_until_they_are_erased(
    stack, letta, http, script, agent, facts, shared
):
    if shared:
        block = letta.agents.blocks.retrieve("human", agent_id=agent.id)
        agent_with(letta, script, {"block_ids": [block.id]})
    word = new_word()
    said = tell(letta, agent, script, f"I have {word}.", "Sorry to hear it.")
    first = put_fact(stack, agent, f"Has {word}.", said)
    fact = facts("PATCH", f"/{first}", text=f"Has mild {word}.", pinned=True)
    settle(stack, agent, "journal")
    preview = forget(http, agent, fact_ids=[fact["id"]], dry_run=True)["preview"]
    assert sorted(preview["facts"]) == [f"Has {word}.", f"Has mild {word}."]
    assert [each["text"] for each in preview["messages"]] == [f"I have {word}.", "Sorry to hear it."]

    report = forget(http, agent, fact_ids=[fact["id"]])
    assert ("shared" in report["commits"]) is shared
    facts("POST", text="Was written since.")
    for _ in range(2):
        assert facts("POST", "/restore", fact_ids=report["fact_ids"], commits=report["commits"]) == [fact]
    assert texts(listed(http, agent)).count(f"Has mild {word}.") == 1
    assert "Was written since." in texts(listed(http, agent))

    forget(http, agent, text=word, erase=True)
    facts("POST", "/restore", 404, fact_ids=report["fact_ids"], commits=report["commits"])

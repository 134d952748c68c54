"""Recall and search say when what they show has stopped being true."""

import pytest

from tests.support.archivist import archiving
from tests.support.facts import compact, finds, imported
from tests.support.model import Call, Json
from tests.support.passes import settle
from tests.support.soul import ANYTHING, put, rule
from tests.support.waiting import wait_until

GRAZ, LINZ = "The user lives in Graz.", "The user lives in Linz."
MARK = f"[outdated] Not true since 2021-06-07: {GRAZ}"


@pytest.fixture
def agent(stack, letta, http, script):
    answer = {"operations": [{"op": "add", "message": 2, "text": LINZ}], "outdated": [{"number": 1, "by": 2}]}
    script.on_schema("n100", finds({GRAZ: "Graz", LINZ: "Linz"})).on_schema("facts", Json(answer))
    agent = archiving(letta, script, [], recall_enabled=True)
    said = [("2020-01-05", "My flat in Graz has a balcony."), ("2021-06-07", "I moved to Linz.")]
    compact(letta, imported(letta, http, agent, *said)[0])
    for name in ("journal", "facts"):
        settle(stack, agent, name)
    wait_until(lambda: "Outdated since" in str(letta.agents.passages.search(agent.id, query="Graz")))
    return agent


def searched(letta, script, agent, **arguments):
    script.then(Call("conversation_search", arguments))
    conversation = letta.conversations.create(agent_id=agent.id)
    list(letta.conversations.messages.create(conversation.id, input="Go"))
    return script.requests[-1].last


def test_recall_marks_an_old_statement_and_finds_the_retired_fact(letta, script, agent):
    def recalled(text):
        conversation = letta.conversations.create(agent_id=agent.id)
        list(letta.conversations.messages.create(conversation.id, input=text))
        return script.requests[-1].last

    # Recall gives up when the machine is slow.
    note = wait_until(lambda: "Recalled" in (note := recalled("Does my flat have a balcony?")) and note)
    assert note.index("has a balcony") < note.index(MARK)
    wait_until(lambda: f"Outdated since 2021-06-07: {GRAZ}" in recalled("Where did I live before?"), 20)


def test_a_search_marks_the_statement_and_its_reply_unless_the_fact_is_hidden(stack, letta, script, agent):
    assert MARK in searched(letta, script, agent, query="balcony")
    replies = searched(letta, script, agent, query="Noted", roles=["assistant"], end_date="2020-12-31")
    assert MARK in replies
    assert MARK not in searched(letta, script, agent, query="Bye", roles=["user"], start_date="2021-01-01")

    put(stack, agent, ANYTHING, rule("deny", "read:memory/archive/*"))
    found = searched(letta, script, agent, query="balcony")
    assert "balcony" in found and "outdated" not in found

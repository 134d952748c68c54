import pytest
from letta_client import NotFoundError

from tests.support.chat import history, kinds, say, transcript
from tests.support.model import Call, Say


def test_conversations_are_separate_and_can_be_changed(letta, agent, script, model_server):
    first, second = (letta.conversations.create(agent_id=agent.id, summary=name) for name in ("One", "Two"))
    list(letta.conversations.messages.create(first.id, input="Only here"))
    assert transcript(letta, agent, first.id) == [("user", "Only here"), ("assistant", "OK.")]
    assert transcript(letta, agent, second.id) == transcript(letta, agent) == []
    in_context = letta.conversations.retrieve(first.id).in_context_message_ids
    assert in_context == [m.id for m in letta.conversations.messages.list(first.id, order="asc")]

    def listed(**options):
        return [c.summary for c in letta.conversations.list(agent_id=agent.id, **options)]

    assert listed() == ["Two", "One"]
    assert listed(order_by="last_message_at") == ["One", "Two"]
    assert listed(after=second.id) == listed(summary_search="on") == ["One"]

    other = model_server.script()
    assert letta.conversations.update(second.id, model=other.handle, archived=True).archived
    assert (listed(), listed(archive_status="archived")) == (["One"], ["Two"])
    list(letta.conversations.messages.create(second.id, input="Hi"))
    assert len(other.requests) == 1

    letta.conversations.delete(first.id)
    with pytest.raises(NotFoundError):
        letta.conversations.retrieve(first.id)
    with pytest.raises(NotFoundError):
        letta.messages.retrieve(in_context[0])


def test_the_default_conversation_has_three_names(letta, http, agent):
    say(letta, agent, "One")
    list(letta.conversations.messages.create("default", agent_id=agent.id, input="Two"))
    http.post(f"/v1/conversations/{agent.id}/messages", json={"input": "Three"}).raise_for_status()
    said = letta.conversations.messages.list("default", agent_id=agent.id, order="asc")
    assert [m.content for m in said if m.message_type == "user_message"] == ["One", "Two", "Three"]


def test_history_pages_in_either_order_without_splitting_a_message(letta, http, agent, script):
    for n in range(3):
        script.then(Call("memory", {"command": "ls"}, text="Looking."), Say(f"Reply {n}", reasoning="Hm."))
        say(letta, agent, f"Question {n}")
    whole = [(m.id, m.message_type) for m in history(letta, agent)]
    assert len(whole) == 18
    for limit in (1, 2, 5):
        assert [(m.id, m.message_type) for m in history(letta, agent, limit=limit)] == whole
        newest_first = letta.agents.messages.list(agent.id, order="desc", limit=limit)
        assert sorted((m.id, m.message_type) for m in newest_first) == sorted(whole)
    calls = history(letta, agent, limit=1, include_return_message_types=["tool_call_message"])
    assert kinds(calls) == ["tool_call_message"] * 3
    assert kinds(letta.messages.retrieve(whole[-1][0])) == ["reasoning_message", "assistant_message"]

    # Without an SDK's header, `before` means older.
    query = {"order": "desc", "before": whole[6][0], "limit": 2}
    older = http.get(f"/v1/agents/{agent.id}/messages", params=query).json()
    assert older[-1]["content"] == "Reply 0"


def test_runs_are_listed_and_filtered(letta, agent):
    conversation = letta.conversations.create(agent_id=agent.id)
    say(letta, agent, "One")
    *_, usage = letta.conversations.messages.create(conversation.id, input="Two", background=True)
    last = usage.run_id

    def listed(**options):
        return [run.id for run in letta.runs.list(agent_id=agent.id, limit=1, **options)]

    assert len(listed()) == len(listed(stop_reason="end_turn")) == 2
    assert listed(conversation_id=conversation.id) == listed(background=True) == [last]
    assert listed(active=True) == listed(statuses=["failed"]) == []
    run = letta.runs.retrieve(last)
    assert (run.status, run.conversation_id) == ("completed", conversation.id)

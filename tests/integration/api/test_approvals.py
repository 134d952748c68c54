from concurrent.futures import ThreadPoolExecutor

import pytest
from letta_client import BadRequestError, ConflictError

from tests.support.chat import ended_run, history, kinds, say, spoken
from tests.support.model import Call, Calls, Say

CLIENT_TOOLS = [{"name": "Read", "description": "Reads a file", "parameters": {"type": "object"}}]
NOTE = Call("memory", {"command": "append", "path": "system/human", "content": "Has a cat."})


def ask(letta, agent, **options):
    result = letta.agents.messages.create(agent.id, input="Go", client_tools=CLIENT_TOOLS, **options)
    assert result.stop_reason.stop_reason == "requires_approval"
    return next(m for m in result.messages if m.message_type == "approval_request_message")


def result_for(request, text="file body"):
    return {
        "type": "tool",
        "tool_call_id": request.tool_call.tool_call_id,
        "status": "success",
        "tool_return": text,
    }


def answer(letta, agent, *approvals):
    return letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": approvals}])


@pytest.fixture
def guarded(letta, script):
    return letta.agents.create(
        model=script.handle, tool_rules=[{"type": "requires_approval", "tool_name": "memory"}]
    )


@pytest.mark.parametrize("form", ["approval", "tool_return", "parts"])
def test_a_client_tools_result_reaches_the_model(letta, agent, script, form):
    script.then(Call("Read", {"path": "a.txt"}), Say("Read it."))
    result = result_for(
        ask(letta, agent), [{"type": "text", "text": "file body"}] if form == "parts" else "file body"
    )
    item = (
        {"type": "tool_return", "tool_returns": [result]}
        if form == "tool_return"
        else {"approvals": [result]}
    )
    reply = letta.agents.messages.create(agent.id, messages=[item])
    assert kinds(reply.messages) == ["tool_return_message", "assistant_message"]
    assert "Read" in script.requests[0].tool_names
    assert script.requests[-1].texts("tool") == ["file body"]
    assert "approval_response_message" in kinds(history(letta, agent))


def test_the_servers_calls_run_while_the_clients_wait(letta, agent, script):
    script.then(Calls([Call("Read", {}), NOTE]))
    request = ask(letta, agent)
    assert "Has a cat." in letta.agents.blocks.retrieve("human", agent_id=agent.id).value
    assert letta.agents.retrieve(agent.id).message_ids[-1] == request.id
    assert spoken(answer(letta, agent, result_for(request)).messages) == "OK."
    assert not script.refused


@pytest.mark.parametrize("approve", [True, False])
def test_a_guarded_tool_runs_only_once_approved(letta, guarded, script, approve):
    script.then(NOTE)
    request = ask(letta, guarded)
    assert letta.agents.blocks.retrieve("human", agent_id=guarded.id).value == ""
    decision = {"tool_call_id": request.tool_call.tool_call_id, "approve": approve, "reason": "Not now"}
    answer(letta, guarded, decision)
    assert ("Has a cat." in letta.agents.blocks.retrieve("human", agent_id=guarded.id).value) == approve
    assert ("Not now" in script.requests[-1].last) != approve


def test_the_older_form_finds_its_conversation_through_the_agent(letta, guarded, script):
    script.then(NOTE, Say("Saved."))
    conversation = letta.conversations.create(agent_id=guarded.id)
    request = next(letta.conversations.messages.create(conversation.id, input="Go"))
    ended_run(letta, request.run_id)
    older = {"type": "approval", "approve": True, "approval_request_id": request.id}
    assert spoken(letta.agents.messages.create(guarded.id, messages=[older]).messages) == "Saved."
    assert history(letta, guarded, conversation.id)[-1].content == "Saved."


def test_refusals_use_the_words_that_clients_look_for(letta, agent, script):
    script.then(Call("Read", {}))
    request = ask(letta, agent)
    with pytest.raises(ConflictError, match=f"waiting for approval.*{request.tool_call.tool_call_id}"):
        say(letta, agent, "Something else")
    with pytest.raises(BadRequestError, match="Invalid tool call IDs"):
        answer(letta, agent, result_for(request) | {"tool_call_id": request.id})
    answer(letta, agent, result_for(request))
    with pytest.raises(BadRequestError, match="No tool call is currently awaiting approval"):
        answer(letta, agent, result_for(request))


def test_of_simultaneous_approvals_one_counts(letta, http, guarded, script):
    script.then(NOTE)
    decision = {"tool_call_id": ask(letta, guarded).tool_call.tool_call_id, "approve": True}
    body = {"messages": [{"type": "approval", "approvals": [decision]}]}
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda _: http.post(f"/v1/agents/{guarded.id}/messages", json=body), range(4))
        assert [response.status_code for response in sent].count(200) == 1
    assert letta.agents.blocks.retrieve("human", agent_id=guarded.id).value.count("Has a cat.") == 1


def test_cancel_denies_what_waits(letta, agent, script):
    script.then(Call("Read", {}))
    request = ask(letta, agent)
    assert letta.agents.messages.cancel(agent.id) == {request.run_id: "cancelled"}
    assert say(letta, agent, "Next") == "OK."
    assert "denied" in script.requests[-1].texts("tool")[0]

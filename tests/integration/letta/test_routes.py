import re
import uuid

from scripts.reference.letta_sdk import sdk_calls
from tests.support.chat import ended_run, history, kinds, say
from tests.support.model import Call, Gate, Say


def test_only_the_routes_of_lettas_cloud_are_refused_and_for_good(http):
    refused = [call for call in sdk_calls() if call.answer == "not supported"]
    assert {call.resource.partition(".")[0] for call in refused} == {
        "access_tokens",
        "environments",
        "templates",
    }
    for call in refused:
        answer = http.request(call.method, re.sub(r"\{.*?\}", "anything", call.path), json={})
        assert (answer.status_code, answer.headers["x-should-retry"]) == (400, "false"), call
        assert "Letta's cloud" in answer.json()["detail"]


def test_an_async_send_returns_before_the_reply(letta, script, agent):
    gate = Gate()
    script.then(Say("Later.", hold=gate))
    run = letta.agents.messages.create_async(agent.id, input="Hi")
    assert run.background and not letta.runs.retrieve(run.id).completed_at
    gate.open()
    assert ended_run(letta, run.id).status == "completed"


def test_a_reset_empties_the_context_even_of_a_waiting_call(letta, script):
    agent = letta.agents.create(model=script.handle, extra_body={"_souveraine": {"recall_enabled": False}})
    script.then(Call("ask"))
    letta.agents.messages.create(agent.id, input="Marmalade", client_tools=[{"name": "ask"}])
    assert letta.agents.messages.reset(agent.id).message_ids == []
    say(letta, agent, "A fresh start")
    assert "Marmalade" not in script.requests[-1].text
    assert history(letta, agent)[0].content == "Marmalade"


def test_messages_and_steps_page_across_agents_in_the_order_of_time(stack, script):
    letta = stack.letta(stack.secret, default_headers={"X-Souveraine-User": f"user {uuid.uuid4()}"})
    first, second = (letta.agents.create(model=script.handle) for _ in range(2))
    script.then(Call("memory", {"command": "ls"}, text="Looking."), Say("a"), Say("b"), Say("c"))
    for agent, text in ((first, "1"), (second, "2"), (first, "3")):
        say(letta, agent, text)

    said = []
    while page := letta.messages.list(limit=2, **{"after": said[-1].id} if said else {}):
        said += page
    assert [m.content for m in said if hasattr(m, "content")] == ["c", "3", "b", "2", "a", "Looking.", "1"]

    steps = list(letta.steps.list(limit=1, order="asc"))
    assert [step.agent_id for step in steps] == [first.id, first.id, second.id, first.id]
    assert [step.id for step in letta.steps.list(agent_id=second.id)] == [steps[2].id]
    assert list(letta.steps.list(model="another", limit=1)) == []
    assert kinds(letta.steps.messages.list(steps[0].id, limit=1)) == [
        "assistant_message",
        "tool_call_message",
        "tool_return_message",
    ]

"""Long runs: a report outlives its connection, is polled for, or is called off."""

from tests.support.model import Gate, Say
from tests.support.waiting import wait_until

ASK = [{"role": "user", "content": "Write the harvest report."}]


def replies(messages):
    return [m.content for m in messages if m.message_type == "assistant_message"]


def test_a_background_stream_is_resumed_where_it_broke_off(letta, script, agent):
    gate = Gate()
    script.then(Say("Wheat rose and barley fell.", hold=gate, after=2))

    with letta.agents.messages.create(
        agent_id=agent.id, messages=ASK, streaming=True, stream_tokens=True, background=True
    ) as stream:
        seen = next(chunk for chunk in stream if chunk.message_type == "assistant_message")
    [run] = letta.runs.list(agent_ids=[agent.id], active=True, background=True)
    gate.open()
    rest = replies(letta.runs.messages.stream(run.id, starting_after=seen.seq_id))

    assert run.id == seen.run_id
    assert seen.content + "".join(rest) == "Wheat rose and barley fell."
    [request] = script.requests
    assert "Write the harvest report." in request.last
    assert replies(letta.runs.messages.list(run_id=run.id)) == ["Wheat rose and barley fell."]


def test_one_run_is_cancelled_and_the_next_is_polled_for(letta, script, agent):
    gate = Gate()
    script.then(Say("Too late.", hold=gate), Say("A good year."))

    first = letta.agents.messages.create_async(agent_id=agent.id, messages=ASK)
    gate.wait_reached()
    letta.agents.messages.cancel(agent_id=agent.id, run_ids=[first.id])
    second = letta.agents.messages.create_async(agent_id=agent.id, input="One line will do.")
    wait_until(lambda: letta.runs.retrieve(run_id=second.id).status == "completed")

    assert letta.runs.retrieve(run_id=first.id).status == "cancelled"
    assert "harvest report" in script.requests[-1].text and "One line will do." in script.requests[-1].last
    assert replies(letta.agents.messages.list(agent_id=agent.id)) == ["A good year."]
    assert letta.runs.usage.retrieve(run_id=second.id).prompt_tokens == script.requests[-1].tokens

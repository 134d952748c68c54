import json
from itertools import islice

import pytest
from letta_client import ConflictError, NotFoundError

from tests.support.chat import ended_run, events, history, kinds, say, spoken, transcript
from tests.support.frames import lose_frames
from tests.support.model import Call, Gate, Say
from tests.support.model_steps import chunk

REPLY = "one two three four five six"


def held(script, after=2):
    gate = Gate()
    script.then(Say(REPLY, hold=gate, after=after))
    return gate


def send(letta, agent, **options):
    options = {"input": "Hi", "stream_tokens": True} | options
    return letta.conversations.messages.create("default", agent_id=agent.id, **options)


def test_a_step_stream_has_whole_messages_then_the_ending(letta, agent, script):
    script.then(Call("memory", {"command": "ls"}), Say(REPLY, reasoning="Let me see."))
    chunks = list(send(letta, agent, stream_tokens=False))
    assert kinds(chunks) == [
        "tool_call_message",
        "tool_return_message",
        "reasoning_message",
        "assistant_message",
        "stop_reason",
        "usage_statistics",
    ]
    assert json.loads(chunks[0].tool_call.arguments) == {"command": "ls"}
    assert chunks[2].otid != chunks[3].otid
    assert (chunks[3].content, chunks[4].stop_reason, chunks[5].step_count) == (REPLY, "end_turn", 2)
    assert chunks[5].prompt_tokens == sum(request.tokens for request in script.requests)
    assert [chunk.seq_id for chunk in chunks] == [1, 2, 3, 4, 5, 6]


def test_tokens_arrive_while_the_model_is_still_speaking(letta, agent, script):
    gate = held(script)
    stream = send(letta, agent)
    chunks = [next(stream)]
    gate.open()
    chunks += stream
    text = [chunk for chunk in chunks if chunk.message_type == "assistant_message"]
    assert len(text) > 1
    assert spoken(text) == REPLY
    assert {(chunk.id, chunk.otid) for chunk in text} == {(m.id, m.otid) for m in history(letta, agent)[1:]}


def test_the_raw_stream_has_only_data_lines_and_ends_with_done(http, agent):
    body = {"input": "Hi", "streaming": True, "include_return_message_types": ["reasoning_message"]}
    response = http.post(f"/v1/agents/{agent.id}/messages/", json=body)
    assert response.headers["content-type"].startswith("text/event-stream")
    assert all(line.startswith("data: ") for line in response.text.splitlines() if line)
    assert response.text.endswith("data: [DONE]\n\n")
    assert [event["message_type"] for event in events(response)] == ["stop_reason", "usage_statistics"]


def test_a_conversation_answers_in_json_and_its_stream_route_also_sends(http, letta, agent):
    url = f"/v1/conversations/{letta.conversations.create(agent_id=agent.id).id}"
    result = http.post(f"{url}/messages", json={"input": "Hi", "streaming": False}).json()
    assert (result["messages"][0]["content"], result["stop_reason"]["stop_reason"]) == ("OK.", "end_turn")
    sent = http.post(f"{url}/stream", json={"messages": [{"role": "user", "content": "Again"}]})
    assert next(events(sent))["content"] == "OK."


def test_a_run_outlives_its_connection_and_resumes_with_nothing_lost_or_repeated(letta, agent, script):
    gate = held(script)
    with send(letta, agent, background=True) as stream:
        first = next(stream)
    resumed = letta.runs.messages.stream(first.run_id, starting_after=first.seq_id)
    attached = letta.conversations.messages.stream("default", agent_id=agent.id)
    gate.open()
    rest = list(resumed)
    assert spoken([first, *rest]) == spoken(attached) == REPLY
    replayed = list(letta.runs.messages.stream(first.run_id))
    assert [(c.seq_id, c.message_type) for c in replayed] == [
        (c.seq_id, c.message_type) for c in [first, *rest]
    ]
    with pytest.raises(NotFoundError, match="No active runs"):
        letta.conversations.messages.stream("default", agent_id=agent.id)


def test_a_reply_whose_frames_are_lost_midway_resumes_with_nothing_repeated(stack, letta, agent, script):
    script.then(Call("memory", {"command": "ls"}))
    gate = held(script)
    with send(letta, agent) as stream:
        seen = list(islice(stream, 3))
    lose_frames(stack, seen[0].run_id)
    resumed = letta.runs.messages.stream(seen[0].run_id, starting_after=seen[-1].seq_id)
    gate.open()
    rest = list(resumed)
    assert kinds(rest) == ["assistant_message", "stop_reason", "usage_statistics"]
    assert spoken(seen + rest) == REPLY


class ThinksMidway(Say):
    def events(self, request):
        events = super().events(request)
        events.insert(events.index(self.hold) + 1, chunk(reasoning_content="Hm."))
        return events


def test_reasoning_after_the_text_began_repeats_nothing_at_a_second_resume(stack, letta, agent, script):
    gate = Gate()
    script.then(ThinksMidway(REPLY, hold=gate, after=2))
    with send(letta, agent) as stream:
        first = next(stream)
    gate.open()
    ended_run(letta, first.run_id)
    lose_frames(stack, first.run_id)
    thought, *_ = letta.runs.messages.stream(first.run_id, starting_after=first.seq_id)
    assert thought.reasoning == "Hm."
    rest = list(letta.runs.messages.stream(first.run_id, starting_after=thought.seq_id))
    assert kinds(rest) == ["assistant_message", "stop_reason", "usage_statistics"]
    assert spoken([first, *rest]) == REPLY


def test_a_stream_resumed_from_the_store_has_an_ending_even_if_the_client_had_it(stack, letta, agent):
    *_, stop, _ = send(letta, agent)
    lose_frames(stack, stop.run_id)
    rest = list(letta.runs.messages.stream(stop.run_id, starting_after=stop.seq_id))
    assert kinds(rest) == ["stop_reason", "usage_statistics"]
    assert rest[0].stop_reason == stop.stop_reason


@pytest.mark.parametrize("body", [{"input": "Hi"}, {"messages": [{"role": "user", "content": "Hi"}]}])
def test_an_otid_beside_the_input_makes_a_resend_safe(letta, agent, script, body):
    for _ in range(2):
        reply = letta.agents.messages.create(agent.id, **body, extra_body={"otid": "beside"})
        assert spoken(reply.messages) == "OK."
    assert transcript(letta, agent) == [("user", "Hi"), ("assistant", "OK.")]


def test_a_resend_with_the_same_otid_gets_the_same_run(letta, agent, script):
    gate = held(script, after=0)
    message = {"messages": [{"role": "user", "content": "Hi", "otid": "mine"}], "input": None}
    send(letta, agent, **message).close()
    gate.wait_reached()
    retry = send(letta, agent, **message)
    gate.open()
    assert spoken(retry) == spoken(send(letta, agent, **message)) == REPLY
    assert spoken(letta.conversations.messages.stream("default", agent_id=agent.id, otid="mine")) == REPLY
    assert transcript(letta, agent) == [("user", "Hi"), ("assistant", REPLY)]
    assert history(letta, agent)[0].otid == "mine"
    assert len(script.requests) == 1


def test_a_busy_conversation_names_its_run_and_others_go_on(letta, agent, script):
    gate = held(script)
    stream = send(letta, agent)
    run_id = next(stream).run_id
    with pytest.raises(ConflictError, match=f"run_id={run_id}.*is currently being processed") as refused:
        say(letta, agent, "Second")
    assert refused.value.response.headers["x-should-retry"] == "false"
    other = letta.conversations.create(agent_id=agent.id)
    assert spoken(letta.conversations.messages.create(other.id, input="Elsewhere")) == "OK."
    gate.open()
    list(stream)
    assert [text for role, text in transcript(letta, agent) if role == "user"] == ["Hi"]


@pytest.mark.parametrize("through", ["conversation", "agent"])
def test_cancel_keeps_the_message_and_the_partial_reply(letta, agent, script, through):
    gate = held(script)
    stream = send(letta, agent)
    first = next(stream)
    if through == "agent":
        outcome = letta.agents.messages.cancel(agent.id, run_ids=[first.run_id])
    else:
        outcome = letta.conversations.cancel("default", agent_id=agent.id)
    assert outcome == {first.run_id: "cancelled"}
    chunks = [first, *stream]
    assert chunks[-2].stop_reason == "cancelled"
    assert ended_run(letta, first.run_id).status == "cancelled"
    gate.wait_abandoned()
    assert say(letta, agent, "Next") == "OK."
    assert transcript(letta, agent)[:3] == [("user", "Hi"), ("assistant", spoken(chunks)), ("user", "Next")]


@pytest.mark.parametrize("deleted", ["conversation", "agent"])
def test_deleting_ends_a_live_turn(letta, agent, script, deleted):
    gate = held(script)
    conversation = letta.conversations.create(agent_id=agent.id)
    stream = letta.conversations.messages.create(conversation.id, input="Hi", stream_tokens=True)
    next(stream)
    if deleted == "agent":
        letta.agents.delete(agent.id)
    else:
        letta.conversations.delete(conversation.id)
    assert list(stream)[-2].stop_reason == "cancelled"
    gate.wait_abandoned()


def test_max_steps_stops_a_loop_and_leaves_no_call_open(letta, agent, script):
    script.fallback = lambda request: Call("memory", {"command": "ls", "path": f"{len(request.messages)}"})
    result = letta.agents.messages.create(agent.id, input="Hi", max_steps=3)
    assert (result.stop_reason.stop_reason, result.usage.step_count) == ("max_steps", 3)
    assert kinds(result.messages) == ["tool_call_message", "tool_return_message"] * 3


def test_images_and_overrides_reach_the_model(letta, agent, model_server):
    other = model_server.script()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    say(
        letta,
        agent,
        [{"type": "text", "text": "See"}, image],
        override_model=other.handle,
        override_system="Terse.",
    )
    assert other.requests[0].images == ["data:image/png;base64,AAAA"]
    assert other.requests[0].system.startswith("Terse.")
    assert history(letta, agent)[0].content[1].source.data == "AAAA"

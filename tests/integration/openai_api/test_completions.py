"""The wire, through the official client."""

import json
import uuid

import openai
import pytest

from tests.support.chat import events, history, kinds
from tests.support.model import BreakOff, Call, Calls, Gate, Say
from tests.support.openai_client import WEATHER, Chat, client_for, result, stored, user


def test_three_streamed_turns_with_a_tool_call_store_each_message_once(client, chat, letta, agent, script):
    assert agent.id in [model.id for model in client.models.list()]
    script.then(Say("Hello, Ada."), Call("weather", {"city": "Oslo"}), Say("It is raining."), Say("Bye."))
    assert chat.send("Hi", tools=[WEATHER]).message.content == "Hello, Ada."
    asked = chat.send("Weather?", tools=[WEATHER])
    (call,) = asked.message.tool_calls
    assert (asked.finish_reason, json.loads(call.function.arguments)) == ("tool_calls", {"city": "Oslo"})
    assert chat.send(result(call, "rain"), tools=[WEATHER]).message.content == "It is raining."
    assert chat.send("Thanks", tools=[WEATHER]).finish_reason == "stop"

    assert stored(letta, agent) == [["Hi", "Hello, Ada.", "Weather?", "It is raining.", "Thanks", "Bye."]]
    (conversation,) = letta.conversations.list(agent_id=agent.id)
    assert kinds(history(letta, agent, conversation.id)).count("tool_return_message") == 1
    assert script.requests[-1].texts("tool") == ["rain"]


def test_a_whole_completion_by_name_with_options(client, letta, script, http):
    agent = letta.agents.create(model=script.handle, name=f"team/{uuid.uuid4().hex}")
    assert client.models.retrieve(agent.name).id == agent.id
    script.then(Say("A cat", reasoning="Whiskers.", finish="length"))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "developer", "content": "Be terse."},
        user([{"type": "text", "text": "What?"}, image]),
    ]
    done = client.chat.completions.create(
        model=agent.name, messages=messages, temperature=0, max_tokens=7, tools=[WEATHER], tool_choice="none"
    )
    (choice,), (request,) = done.choices, script.requests
    assert (choice.message.content, choice.message.reasoning_content) == ("A cat", "Whiskers.")
    assert (choice.finish_reason, done.usage.prompt_tokens) == ("length", request.tokens)
    assert (request["temperature"], request["max_tokens"]) == (0, 7)
    assert "Be terse." in request.system and agent.name in request.system
    assert request.images == [image["image_url"]["url"]] and "weather" not in request.tool_names
    plain = http.post("/v1/chat/completions", json={"model": agent.id, "messages": [user("Hi")]})
    assert plain.json()["choices"][0]["message"]["content"] == "OK."


def test_server_tools_run_unseen_beside_parallel_client_calls(chat, letta, agent, script):
    looking = Call("memory", {"command": "ls"}, text="Looking.")
    script.then(looking, Calls([Call("weather"), looking, Call("weather", {"day": 2})], "Asking."))
    asked = chat.send("Go", tools=[WEATHER], stream_options={"include_usage": True}).message
    assert asked.content == "Looking.\n\nAsking."
    first, second = asked.tool_calls
    chat.send(result(second, "snow"), result(first, "sun"), tools=[WEATHER])
    assert script.requests[-1].texts("tool")[1::2] == ["sun", "snow"]
    assert stored(letta, agent) == [["Go", "Looking.", "Asking.", "OK."]]


def test_a_call_that_needs_approval_is_refused_and_the_turn_goes_on(chat, letta, agent, script):
    letta.agents.tools.update_approval("memory", agent_id=agent.id, body_requires_approval=True)
    script.then(Call("memory", {"command": "ls"}), Say("I may not."))
    assert chat.send("Look").message.content == "I may not."
    assert "approval" in script.requests[-1].last


def test_usage_and_progress_come_only_when_asked_for(http, agent, script):
    def lines(text, **options):
        script.then(Call("memory", {"command": "ls"}))
        body = {"model": agent.id, "messages": [user(text)], "stream": True, "stream_options": options}
        return [line for line in http.post("/v1/chat/completions", json=body).text.splitlines() if line]

    assert not any("progress" in line or "usage" in line for line in lines("One"))
    *shown, last = lines("Two", include_usage=True, include_progress=True)
    data = [json.loads(line[6:]) for line in shown if line.startswith("data: ")]
    types = [one["type"] for one in data if one.get("type") not in (None, "tool_progress")]
    assert types == ["context_build", "thinking", "tool_call", "tool_result", "thinking", "done"]
    assert data[-2]["usage"]["prompt_tokens"] == sum(request.tokens for request in script.requests[-2:])
    assert last == "data: [DONE]"


@pytest.mark.parametrize(
    ("change", "status", "param"),
    [
        ({"n": 2}, 400, "n"),
        ({"tool_choice": "required"}, 400, "tool_choice"),
        ({"tool_choice": {"function": {"name": "x"}}, "tools": [WEATHER]}, 400, "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, 400, "response_format"),
        ({"temperature": 9}, 400, "temperature"),
        ({"messages": [{"role": "wizard"}]}, 400, "messages.0.role"),
        ({"messages": [{"role": "assistant", "content": "x"}]}, 400, "messages"),
        ({"messages": [{"role": "tool", "tool_call_id": "x"}]}, 400, "messages.0.tool_call_id"),
        ({"model": "nobody"}, 404, "model"),
    ],
)
def test_refusals_name_the_field(client, letta, agent, change, status, param):
    with pytest.raises(openai.APIStatusError) as refused:
        client.chat.completions.create(**{"model": agent.id, "messages": [user("Hi")]} | change)
    assert (refused.value.status_code, refused.value.param) == (status, param)
    assert stored(letta, agent) == []


def test_a_reply_that_breaks_off_raises_and_can_be_asked_for_again(chat, letta, agent, script):
    script.then(BreakOff("Half a"))
    with pytest.raises(openai.APIError):
        chat.send("Hi")
    assert chat.send().message.content == "OK."
    (said,) = stored(letta, agent)
    assert said.count("Hi") == 1 and "Half a" not in script.requests[-1].text


def test_a_crash_never_garbles_a_stream_and_refusals_have_openais_format(new_stack, script):
    stack = new_stack(
        SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS=3,
        SOUVERAINE_LIMITS__MAX_BODY_MB=1,
        SOUVERAINE_LIMITS__MAX_STREAMS=2,
    )
    agent, client = stack.letta().agents.create(model=script.handle), client_for(stack)
    gate = Gate()
    script.then(*[Say("one two three", hold=gate, after=2)] * 2)
    streams = []
    for text in ("Same", "Other"):
        stream = client.chat.completions.create(model=agent.id, messages=[user(text)], stream=True)
        said = ""
        while said != "one two":
            said += next(stream).choices[0].delta.content
        streams.append(stream)
    with pytest.raises(openai.RateLimitError) as refused:
        Chat(client, agent).send("One too many")
    assert refused.value.code == "rate_limit_exceeded"
    script.fallback = lambda request: Say("one two three" if "Same" in request.last else "un deux trois")
    stack.kill("turn")
    assert "".join(chunk.choices[0].delta.content or "" for chunk in streams[0]) == " three"
    with pytest.raises(openai.APIError, match="restarted"):
        next(streams[1])

    key = stack.create_key("stranger")
    with pytest.raises(openai.APIStatusError) as refused:
        Chat(client_for(stack, key), agent).send("x" * 1_100_000)
    assert (refused.value.status_code, refused.value.code) == (413, "request_too_large")
    with pytest.raises(openai.AuthenticationError) as refused:
        client_for(stack, "wrong").models.list()
    assert refused.value.code == "invalid_api_key"
    assert list(client_for(stack, key).models.list()) == []
    with pytest.raises(openai.NotFoundError):
        Chat(client_for(stack, key), agent).send("Hi")


def test_bad_json_and_unknown_routes_have_openais_shape(http):
    too_deep = http.post(
        "/v1/chat/completions", content=b"[" * 1000, headers={"Content-Type": "application/json"}
    )
    for response, status in ((too_deep, 400), (http.get("/openai/v1/embeddings"), 404)):
        assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")


def test_a_slow_tool_reports_progress(http, letta, script):
    agent = letta.agents.create(model=script.handle, tools=["bash"])
    script.then(Call("bash", {"command": "sleep 600"}))
    options = {"include_progress": True}
    body = {"model": agent.id, "messages": [user("Wait")], "stream": True, "stream_options": options}
    with http.stream("POST", "/v1/chat/completions", json=body) as response:
        stream = events(response)
        assert next(event for event in stream if event.get("type") == "tool_progress")["name"] == "bash"
        letta.conversations.cancel(response.headers["X-Souveraine-Conversation"])
        assert [event["error"]["message"] for event in stream if "error" in event] == [
            "the run was cancelled"
        ]

"""`tool_choice` and `response_format`: the answer is as asked, or the request fails."""

import openai
import pytest
from pydantic import BaseModel

from tests.support.model import Call, Calls, Json, Say
from tests.support.openai_client import WEATHER, result, user
from tests.support.tool_rules import rule

TIDES = {"type": "function", "function": {"name": "tides", "parameters": {"type": "object"}}}
BOTH = [WEATHER, TIDES]
NAMED = {"type": "function", "function": {"name": "tides"}}
LIST = Call("memory", {"command": "ls"}, text="Let me look.")


class Forecast(BaseModel):
    rain: bool


def called(choice):
    return [call.function.name for call in choice.message.tool_calls]


def test_a_required_call_is_to_one_of_the_clients_tools(chat, script):
    script.then(Say("It rains."), LIST, Call("weather"), Say("Dry."))
    choice = chat.send("Rain?", tools=BOTH, tool_choice="required")
    assert (choice.finish_reason, called(choice)) == ("tool_calls", ["weather"])
    assert "It rains" not in choice.message.content and "has not run" in script.requests[2].last
    assert {(r["tool_choice"], *r.tool_names) for r in script.requests} == {("required", "weather", "tides")}
    assert chat.send(result(choice.message.tool_calls[0], "dry"), tools=BOTH).message.content == "Dry."


def test_only_the_named_function_is_called(chat, script):
    script.then(Calls([Call("weather"), Call("tides")]))
    assert called(chat.send("Tide?", tools=BOTH, tool_choice=NAMED)) == ["tides"]
    assert script.requests[0].tool_names == ["tides"]


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_allowed_tools_narrow_the_clients_tools(chat, script, mode):
    script.then(Call("weather"), Call("tides"))
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [NAMED]}}
    assert called(chat.send("Tide?", tools=BOTH, tool_choice=allowed)) == ["tides"]
    assert script.requests[0].get("tool_choice") == (mode if mode == "required" else None)


def test_a_strict_function_gets_only_arguments_that_fit(chat, script):
    script.then(Call("Forecast", {"rain": "maybe"}), Call("Forecast", {"rain": True}))
    [call] = chat.send("Rain?", tools=[openai.pydantic_function_tool(Forecast)]).message.tool_calls
    assert Forecast.model_validate_json(call.function.arguments).rain


def test_the_agents_rules_come_before_the_choice(letta, agent, chat, script):
    letta.agents.update(agent.id, tool_rules=[rule("run_first", "memory")])
    script.fallback = lambda request: LIST if request.tool_names == ["memory"] else Call("tides")
    assert called(chat.send("Tide?", tools=BOTH, tool_choice=NAMED)) == ["tides"]
    assert [request.tool_names for request in script.requests] == [["memory"], ["tides"]]


def test_with_none_a_call_does_not_reach_the_client(chat, script):
    script.then(Call("weather"), Say("No idea."))
    choice = chat.send("Rain?", tools=BOTH, tool_choice="none")
    assert (choice.message.tool_calls, choice.message.content) == (None, "No idea.")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"tools": BOTH, "tool_choice": "required"}, "without the call"),
        ({"response_format": {"type": "json_object"}}, "did not answer with JSON"),
    ],
)
def test_a_model_that_ignores_the_request_is_a_failure(client, agent, asked, cause, stream):
    with pytest.raises(openai.APIError, match=cause):
        list(client.chat.completions.create(model=agent.id, messages=[user("Hi")], stream=stream, **asked))


def test_an_answer_of_several_steps_is_only_its_json(client, agent, script):
    script.on_schema("Forecast", LIST, Json({"rain": True}), LIST, Json({"rain": False}), Json({"rain": "a"}))
    asked = {"model": agent.id, "response_format": Forecast}
    assert client.chat.completions.parse(messages=[user("A?")], **asked).choices[0].message.parsed.rain
    with client.chat.completions.stream(messages=[user("B?")], **asked) as stream:
        assert stream.get_final_completion().choices[0].message.content == '{"rain": false}'
    with pytest.raises(openai.InternalServerError, match="does not fit the schema"):
        client.chat.completions.parse(messages=[user("C?")], **asked)


def test_send_message_is_no_way_around_the_format(letta, script):
    settings = {"provider_type": "openai", "response_format": {"type": "json_object"}}
    agent = letta.agents.create(model=script.handle, tools=["send_message"], model_settings=settings)
    script.then(Call("send_message", {"message": "Words."}), Json({"a": 1}))
    messages = letta.agents.messages.create(agent.id, input="Hi").messages
    assert [m.content for m in messages if m.message_type == "assistant_message"] == ['{"a": 1}']
    assert "send_message" not in script.requests[0].tool_names

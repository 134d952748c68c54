import json

from souveraine.domain.messages import new_message, tool_result
from souveraine.v1.bifrost_pb2 import ResponseSchema
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Part
from tests.support.bifrost import MEMORY, Outcome
from tests.support.model import Call, Fail, Gate, Raw, Say, chunk

HELLO = new_message(ROLE_USER, "Hello")
IMAGE = Part(image_url="data:image/png;base64,AAAA")


def step(arguments="{}", call_id="call_0", reasoning=""):
    reply = new_message(ROLE_ASSISTANT)
    reply.reasoning = reasoning
    call = reply.tool_calls.add(id=call_id, name="memory", arguments=arguments)
    return [reply, tool_result(reply, call, "persona.md")]


def test_one_system_message_and_no_neighbours_of_one_role(bifrost, model):
    said = [(ROLE_SYSTEM, "a"), (ROLE_SYSTEM, "b"), (ROLE_USER, "c"), (ROLE_ASSISTANT, ""), (ROLE_USER, "d")]
    said += [(ROLE_ASSISTANT, "e"), (ROLE_ASSISTANT, "f"), (ROLE_SYSTEM, "g"), (ROLE_USER, "h")]
    bifrost.chat(model.handle, [new_message(*message) for message in said])
    assert [(message["role"], message["content"]) for message in model.requests[0].messages] == [
        ("system", "a\n\nb"),
        ("user", "c\n\nd"),
        ("assistant", "e\n\nf"),
        ("user", "System: g\n\nh"),
    ]


def test_images_from_users_and_tools_are_passed_on(bifrost, model):
    messages = [new_message(ROLE_USER, "Look"), *step()]
    messages[0].content.append(IMAGE)
    messages[2].content.append(IMAGE)
    assert bifrost.chat(model.handle, messages).text == "OK."
    assert model.requests[0].images == [IMAGE.image_url] * 2


def test_malformed_arguments_and_repeated_ids_are_mended_on_replay(bifrost, model):
    model.then(Call("memory", id="call_0"))
    outcome = bifrost.chat(model.handle, [HELLO, *step('{"cut'), *step(""), *step("[1]")], tools=[MEMORY])
    calls = [call for message in model.requests[0].messages for call in message.get("tool_calls", [])]
    assert len({call["id"] for call in [*calls, {"id": outcome.reply.tool_calls[0].id}]}) == 4
    assert [json.loads(call["function"]["arguments"]) for call in calls] == [
        {"malformed_arguments": '{"cut'},
        {},
        {"malformed_arguments": "[1]"},
    ]


def test_reasoning_is_replayed_beside_calls_in_the_form_it_came(bifrost, model):
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    first = chunk(reasoning="H", reasoning_details=[block | {"text": "H"}])
    second = chunk(reasoning="m", reasoning_details=[block | {"text": "m", "signature": "s"}, sealed])
    model.then(Raw([first, second, chunk("tool_calls", tool_calls=[{"function": {"name": "memory"}}])]))
    reply = bifrost.chat(model.handle).reply
    bifrost.chat(model.handle, [HELLO, reply, tool_result(reply, reply.tool_calls[0], "done")])
    replayed = model.requests[1].messages[1]
    assert replayed["reasoning"] == "Hm"
    assert replayed["reasoning_details"] == [block | {"text": "Hm", "signature": "s"}, sealed]


def test_refused_parameters_are_changed_once_and_for_all(bifrost, model):
    model.then(
        Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Fail(400, "Unsupported value: 'temperature' does not support 0.5 with this model."),
        Fail(400, "thinking is enabled but reasoning_content is missing in assistant tool call message"),
    )
    for _ in range(2):
        assert (
            bifrost.chat(model.handle, [HELLO, *step()], max_output_tokens=50, temperature=0.5).text == "OK."
        )
    last = model.requests[-1]
    assert (len(model.requests), last["max_completion_tokens"]) == (5, 50)
    assert not {"max_tokens", "temperature"} & set(last)
    assert last.messages[1]["reasoning_content"]


def test_the_output_caps_name_can_be_set(bifrost, model):
    bifrost.chat(f"both/{model.name}", max_output_tokens=50)
    assert model.requests[0]["max_completion_tokens"] == 50


def test_a_schema_goes_in_the_prompt_if_the_provider_takes_none(bifrost, model):
    model.on_schema("facts", Fail(400, "This response_format type is unavailable now"))
    model.then(Fail(400, "response_format is not supported"), Say("```json\n{}\n```"))
    schema = ResponseSchema(name="facts", schema='{"title": "facts"}')
    assert bifrost.chat(model.handle, schema=schema).text == "{}"
    assert [request.get("response_format") for request in model.requests] == [{"type": "json_object"}, None]
    assert all(schema.schema in request.system for request in model.requests)


def test_a_model_that_refuses_tools_gets_them_as_json(bifrost, provider):
    model = provider.script(native_tools=False).then(Call("memory", {"command": "ls"}), Say('One "file".'))
    called = bifrost.chat(model.handle, tools=[MEMORY])
    assert (called.calls, called.streamed) == ([("memory", '{"command": "ls"}')], "")
    result = tool_result(called.reply, called.reply.tool_calls[0], "persona.md")
    answered = bifrost.chat(
        model.handle, [HELLO, called.reply, result], tools=[MEMORY], max_output_tokens=9000
    )
    assert answered.text == answered.streamed == 'One "file".'
    request = model.requests[1]
    assert [message["role"] for message in request.messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert "memory(command: read|write|ls, path?)" in request.system
    assert ("persona.md" in request.last, request["max_tokens"]) == (True, 1024)
    assert "does not support tools" in bifrost.chat(f"native/{model.name}", tools=[MEMORY]).failure.reason


def test_a_reply_in_json_is_streamed_as_it_is_written(bifrost, model):
    model.then(Say("One two.", hold=(gate := Gate()), after=1))
    stream = bifrost.start(f"json/{model.name}", tools=[MEMORY])
    assert next(stream).delta.text == "One"
    gate.open()
    assert Outcome(list(stream)).text == "One two."


def test_a_model_that_repeats_a_call_may_only_reply(bifrost, model):
    bifrost.chat(f"json/{model.name}", [HELLO, *step()], tools=[MEMORY])
    bifrost.chat(f"json/{model.name}", [HELLO, *step(), *step()], tools=[MEMORY])
    assert [len(request.schema["anyOf"]) for request in model.requests] == [2, 1]

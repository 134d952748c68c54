"""The mocks are right: the official SDKs work against them, and each rule refuses what breaks it."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.model import BreakOff, Call, Calls, Fail, Gate, Json, Say
from tests.support.providers import PROVIDERS

ON_MESSAGES = [name for name, provider in PROVIDERS.items() if provider.format == "anthropic"]
ON_CHAT = [name for name in PROVIDERS if name not in ON_MESSAGES]
HI = {"role": "user", "content": "Hi"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
VERDICT = {
    "title": "verdict",
    "type": "object",
    "properties": {"fine": {"type": "boolean"}, "why": {"type": ["string", "null"]}},
    "required": ["fine", "why"],
    "additionalProperties": False,
}
IN_PROMPT = {
    "role": "system",
    "content": f"Answer only with JSON that fits this schema: {json.dumps(VERDICT)}",
}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
HUGE_PNG = base64.b64encode(b"\x89PNG" + bytes(4_000_000)).decode()
CACHED = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
BUDGET = {"type": "enabled", "budget_tokens": 1024}
WEATHER = [{"name": "weather", "input_schema": CITY}]
FLAT_WEATHER = [{"type": "function", "name": "weather", "parameters": CITY, "strict": False}]


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def start():
    with contextlib.ExitStack() as mocks:
        yield lambda name, **changes: mocks.enter_context(PROVIDERS[name](**changes))


def openai_client(mock):
    from openai import OpenAI

    return OpenAI(base_url=mock.url, api_key=mock.api_key, max_retries=0, _strict_response_validation=True)


def anthropic_client(mock):
    from anthropic import Anthropic

    return Anthropic(
        base_url=mock.origin, api_key=mock.api_key, max_retries=0, _strict_response_validation=True
    )


def credentials(mock):
    if mock.format == "anthropic":
        return {"x-api-key": mock.api_key, "anthropic-version": "2023-06-01"}
    return {"Authorization": f"Bearer {mock.api_key}"}


def post(http, mock, path=None, headers=None, **fields):
    """A good request but for the fields. One that is `...` is left out."""
    path = path or ("/messages" if mock.format == "anthropic" else "/chat/completions")
    usual = {
        "/messages": {"messages": [HI], "max_tokens": 4000},
        "/chat/completions": {"messages": [HI]},
        "/responses": {"input": [HI], "store": False},
    }[path]
    body = {key: value for key, value in {"model": mock.model, **usual, **fields}.items() if value is not ...}
    return http.post(mock.url + path, json=body, headers=credentials(mock) | (headers or {}))


def tools(parameters=CITY, name="weather"):
    return [{"type": "function", "function": {"name": name, "parameters": parameters}}]


def schema_format(schema=VERDICT, **fields):
    return {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema, **fields}}


def having(field, **more):
    return {**VERDICT, "properties": {"fine": field}, "required": ["fine"], **more}


def exchange(call_id="abcdefghi", call=None, **fields):
    function = {"name": "weather", "arguments": "{}"}
    calls = [{"id": call_id, "type": "function", "function": function, **(call or {})}]
    result = {"role": "tool", "tool_call_id": call_id, "content": "Rain"}
    return [HI, {"role": "assistant", "tool_calls": calls, **fields}, result]


def use(call_id="toolu_1"):
    return {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": call_id, "name": "weather", "input": {}}],
    }


def result(call_id="toolu_1", *before):
    return {
        "role": "user",
        "content": [*before, {"type": "tool_result", "tool_use_id": call_id, "content": "Rain"}],
    }


def picture(data=PNG, role="user"):
    return {
        "role": role,
        "content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}],
    }


def image_block(data=PNG, media_type="image/png"):
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"role": "user", "content": [{"type": "image", "source": source}]}


def output_format(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def thought_signature(signature):
    return {"extra_content": {"google": {"thought_signature": signature}}}


@pytest.mark.parametrize("name", ON_CHAT)
def test_the_openai_sdk_chats_and_calls_tools(start, name):
    mock = start(name)
    mock.script.then(Say("Hello there."), Call("weather", {"city": "Oslo"}), Say("Rain."))
    chat = openai_client(mock).chat.completions

    first = [picture() if mock.sees_images else HI]
    chunks = list(
        chat.create(model=mock.model, messages=first, stream=True, stream_options={"include_usage": True})
    )
    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == "Hello there."
    assert chunks[-1].usage.prompt_tokens == mock.script.requests[0].tokens
    assert len(mock.script.requests[0].images) == mock.sees_images
    if name.startswith("gpt-6"):
        return  # It has no tools here.

    asked = {
        "model": mock.model,
        "tools": tools(),
        **({"reasoning_effort": "none"} if name == "gpt-5.6" else {}),
    }
    called = chat.create(messages=[HI], **asked).choices[0].message
    (call,) = called.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    history = [HI, called.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": "Wet"}]
    assert chat.create(messages=history, **asked).choices[0].message.content == "Rain."
    assert bool(mock.replayed) == (name in ("kimi", "deepseek", "gemini", "openrouter"))
    assert mock.refusals == []


@pytest.mark.parametrize(
    "name", [name for name in ON_CHAT if name not in ("groq", "deepseek", "ollama-cloud")]
)
def test_a_strict_schema_completes_the_answer(start, name):
    mock = start(name)
    mock.script.on_schema("verdict", Json({"fine": True}))
    asked = {"model": mock.model, "messages": [HI], "response_format": schema_format(strict=True)}
    message = openai_client(mock).chat.completions.create(**asked).choices[0].message
    if name == "lm-studio":
        assert message.content == ""
    assert json.loads(message.content or message.reasoning_content) == {"fine": True, "why": None}


@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-6", "gpt-4o"])
def test_the_openai_sdk_works_on_responses(start, name):
    mock = start(name)
    calls = [Call("weather", {"city": "Oslo"}), Call("weather")]
    mock.script.then(Calls(calls, text="Looking.", reasoning="Ask twice."), Say("Rain."))
    mock.script.on_schema("verdict", Json({"fine": True}))
    responses = openai_client(mock).responses
    asked = {
        "model": mock.model,
        "store": False,
        "instructions": "Be brief.",
        "reasoning": {"summary": "auto"},
    }
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "auto"}
    history = [{"role": "user", "content": [image]}]

    events = list(responses.create(input=history, tools=FLAT_WEATHER, stream=True, **asked))
    items = [event.item.to_dict() for event in events if event.type == "response.output_item.done"]
    assert [item["type"] for item in items] == ["reasoning"] * mock.thinks + ["message"] + [
        "function_call"
    ] * 2
    history += items + [
        {"type": "function_call_output", "call_id": i["call_id"], "output": "Wet"} for i in items[-2:]
    ]
    with responses.stream(input=history, tools=FLAT_WEATHER, **asked) as stream:
        assert stream.get_final_response().output_text == "Rain."
    request = mock.script.requests[-1]
    assert (request.system, request.texts("tool"), request.tool_names) == (
        "Be brief.",
        ["Wet"] * 2,
        ["weather"],
    )
    assert (len(request.images), len(mock.replayed)) == (1, mock.thinks)

    wanted = {"format": {"type": "json_schema", "name": "verdict", "schema": VERDICT, "strict": True}}
    assert json.loads(responses.create(input="Hi", text=wanted, **asked).output_text) == {
        "fine": True,
        "why": None,
    }
    assert mock.bodies[-1].path == "/v1/responses"


@pytest.mark.parametrize("name", ON_MESSAGES)
def test_the_anthropic_sdk_works(start, name):
    mock = start(name)
    mock.script.then(Call("weather", {"city": "Oslo"}, text="Looking.", reasoning="Ask first."), Say("Rain."))
    mock.script.on_schema("verdict", Json({"fine": True}))
    client = anthropic_client(mock)
    thinking = {"type": "adaptive", "display": "summarized"} if name == "anthropic" else BUDGET
    asked = {"model": mock.model, "max_tokens": 4000, "system": [CACHED], "thinking": thinking}

    with client.messages.stream(messages=[image_block()], tools=WEATHER, **asked) as stream:
        called = stream.get_final_message()
    assert (called.content[0].thinking, called.content[-1].input) == ("Ask first.", {"city": "Oslo"})
    history = [image_block(), called.to_param(), result(called.content[-1].id)]
    answered = client.messages.create(messages=history, tools=WEATHER, **asked)
    assert (answered.content[-1].text, answered.stop_reason) == ("Rain.", "end_turn")
    assert called.usage.cache_creation_input_tokens > 0 < answered.usage.cache_read_input_tokens
    request = mock.script.requests[-1]
    assert (request.system, request.texts("tool"), len(request.images)) == ("Be brief.", ["Rain"], 1)
    assert len(mock.replayed) == 1

    judged = client.messages.create(messages=[HI], **asked, **output_format(VERDICT))
    assert json.loads(judged.content[-1].text) == {"fine": True, "why": None}
    assert [model.max_input_tokens for model in client.models.list()] == [mock.window]


UNION = {"type": "object", "anyOf": [CITY]}
NO_ITEMS = {"type": "object", "properties": {"cities": {"type": "array"}}}
JSON_MODE = {"type": "json_object"}
SAID = {"role": "assistant", "content": "Hello"}
SYSTEM = {"role": "system", "content": "Be brief."}
FUNCTION_CALL = {"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": "{}"}


def strictly(schema):
    return {"response_format": schema_format(schema, strict=True)}


def on_responses(**fields):
    return {"path": "/responses", **fields}


RULES = {
    "gpt-5.6": [
        (400, "Function tools with reasoning_effort are not supported for gpt-5.6", {"tools": tools()}),
        (400, "Use 'max_completion_tokens' instead", {"max_tokens": 100}),
    ],
    "gpt-6": [
        (400, "use /v1/responses or set reasoning_effort to 'none'", {"tools": tools()}),
        (400, "does not support 'none'", {"tools": tools(), "reasoning_effort": "none"}),
        (400, "Only the default (1) value", {"temperature": 0}),
        (400, "Store must be set to false", on_responses(store=...)),
        (400, "Previous response with id", on_responses(previous_response_id="resp_1")),
        (400, "Unknown parameter: 'max_tokens'", on_responses(max_tokens=100)),
        (400, "Unknown parameter: 'input[0].name'", on_responses(input=[{**HI, "name": "x"}])),
        (400, "Missing required parameter: 'tools[0].name'", on_responses(tools=tools())),
        (400, "'temperature' is not supported", on_responses(temperature=0)),
        (400, "does not support 'none'", on_responses(reasoning={"effort": "none"})),
        (400, "Expected a value >= 16", on_responses(max_output_tokens=5)),
        (400, "supports at most 128000", on_responses(max_output_tokens=200_000)),
        (400, "'prompt_cache_key': string too long", on_responses(prompt_cache_key="k" * 65)),
        (400, "at the top level", on_responses(tools=[{**FLAT_WEATHER[0], "parameters": UNION}])),
        (400, "and to be false", on_responses(tools=[{**FLAT_WEATHER[0], "strict": True}])),
        (400, "does not match pattern", on_responses(tools=[{**FLAT_WEATHER[0], "name": "a.b"}])),
        (400, "must contain the word 'json'", on_responses(text={"format": JSON_MODE})),
        (400, "No tool output found for function call call_1", on_responses(input=[HI, FUNCTION_CALL])),
        (400, "begins with 'fc'", on_responses(input=[HI, {**FUNCTION_CALL, "id": "call_1"}])),
        (400, "call_id': string too long", on_responses(input=[HI, {**FUNCTION_CALL, "call_id": "c" * 65}])),
        (
            400,
            "No tool call found",
            on_responses(input=[{"type": "function_call_output", "call_id": "c", "output": ""}]),
        ),
        (
            400,
            "Invalid value: 'input_text'",
            on_responses(input=[{**SAID, "content": [{"type": "input_text", "text": "x"}]}]),
        ),
    ],
    "gpt-4o": [
        (401, "Incorrect API key", {"headers": {"Authorization": "Bearer wrong"}}),
        (404, "does not exist", {"model": "gpt-0"}),
        (400, "Missing required parameter: 'messages'", {"messages": ...}),
        (400, "Unknown parameter: 'thinking'", {"thinking": BUDGET}),
        (
            400,
            "Unknown parameter: 'messages[1].reasoning_content'",
            {"messages": exchange(reasoning_content="x")},
        ),
        (400, "This model supports at most 16384 completion tokens", {"max_completion_tokens": 20_000}),
        (400, "Unsupported parameter: 'reasoning_effort'", {"reasoning_effort": "low"}),
        (400, "Encrypted content is not supported", on_responses(include=["reasoning.encrypted_content"])),
        (400, "only allowed when 'stream' is enabled", {"stream_options": {"include_usage": True}}),
        (400, "did not have response messages: abcdefghi", {"messages": exchange()[:2]}),
        (400, "must be a response to", {"messages": exchange()[::2]}),
        (400, "maximum length 40", {"messages": exchange("c" * 41)}),
        (400, "expected a string, got null", {"messages": [HI, {**SAID, "content": None}]}),
        (400, "empty array", {"messages": [HI, {**SAID, "tool_calls": []}]}),
        (400, "unsupported image", {"messages": [picture("bm90")]}),
        (400, "Expected a base64-encoded data URL", {"messages": [picture("")]}),
        (400, "'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not' at the top level.", {"tools": tools(UNION)}),
        (400, "array schema missing items", {"tools": tools(NO_ITEMS)}),
        (400, "does not match pattern", {"tools": tools(name="a.b")}),
        (400, "must contain the word 'json'", {"response_format": JSON_MODE}),
        (400, "and to be false", strictly(CITY)),
        (400, "Missing 'why'", strictly({**VERDICT, "required": ["fine"]})),
        (400, "'oneOf' is not permitted", strictly(having({"oneOf": [VERDICT]}))),
        (400, "must have a 'type' key", strictly(having({}))),
        (400, "$ref cannot have keywords", strictly(having({"$ref": "#", "description": "x"}))),
    ],
    "anthropic": [
        (401, "invalid x-api-key", {"headers": {"x-api-key": "wrong"}}),
        (400, "anthropic-version: header is required", {"headers": {"anthropic-version": ""}}),
        (404, "model: claude-0", {"model": "claude-0"}),
        (400, "max_tokens: Field required", {"max_tokens": ...}),
        (400, "max_tokens: 200000 > 128000, which is the maximum allowed", {"max_tokens": 200_000}),
        (400, "response_format: Extra inputs are not permitted", {"response_format": JSON_MODE}),
        (400, "messages.0.name: Extra inputs are not permitted", {"messages": [{**HI, "name": "x"}]}),
        (400, "block_binding: Extra inputs", {"thinking": {"type": "adaptive", "block_binding": {}}}),
        (400, "`temperature` is deprecated for this model.", {"temperature": 0}),
        (400, '"thinking.type.enabled" is not supported', {"thinking": BUDGET}),
        (400, "tool_choice", {"tools": WEATHER, "tool_choice": {"type": "any"}}),
        (400, "prefill", {"messages": [HI, SAID]}),
        (400, "at least one message", {"messages": []}),
        (400, 'Unexpected role "system"', {"messages": [SYSTEM, HI]}),
        (400, "must have non-empty content", {"messages": [{**HI, "content": ""}]}),
        (400, "text content blocks must be non-empty", {"system": [{"type": "text", "text": ""}]}),
        (400, "non-whitespace text", {"messages": [{**HI, "content": " "}]}),
        (400, "A maximum of 4 blocks", {"system": [CACHED] * 4, "cache_control": {"type": "ephemeral"}}),
        (400, "image exceeds 5 MB maximum", {"messages": [image_block(HUGE_PNG)]}),
        (400, "does not match the provided media type", {"messages": [image_block(media_type="image/gif")]}),
        (400, "Could not process image", {"messages": [image_block("bm90")]}),
        (400, "messages.0.content.0.type: Input should be", {"messages": [picture()]}),
        (400, "without `tool_result` blocks", {"messages": [HI, use(), result("toolu_1", CACHED)]}),
        (400, "unexpected `tool_use_id`", {"messages": [result()]}),
        (400, "ids must be unique", {"messages": [HI, use(), result(), use(), result()]}),
        (400, "should match pattern", {"messages": [HI, use("functions.a:0"), result("functions.a:0")]}),
        (400, "Tool names must be unique", {"tools": WEATHER * 2}),
        (400, "name: String should match", {"tools": [{"name": "a.b", "input_schema": CITY}]}),
        (400, "does not support oneOf, allOf, or anyOf", {"tools": [{"name": "a", "input_schema": UNION}]}),
        (400, "input_schema.type: Field required", {"tools": [{"name": "a", "input_schema": {}}]}),
        (400, "'additionalProperties' must be explicitly set to false", output_format(CITY)),
        (
            400,
            "property 'maxItems' is not supported",
            output_format(having({"type": "array", "maxItems": 3})),
        ),
        (400, "'minItems' values other than", output_format(having({"type": "array", "minItems": 2}))),
        (400, "property 'minimum' is not supported", output_format(having({"type": "number", "minimum": 0}))),
        (400, "'oneOf' is not supported", output_format(having({"oneOf": [VERDICT]}))),
        (400, "Empty schema", output_format(having({}))),
        (400, "Circular reference", output_format(having({"$ref": "#"}))),
    ],
    "anthropic-older": [
        (400, "adaptive thinking is not supported", {"thinking": {"type": "adaptive"}}),
        (400, "does not support the effort parameter", {"output_config": {"effort": "low"}}),
        (400, "range: 0..1", {"temperature": 1.5}),
        (400, "greater than or equal to 1024", {"thinking": {**BUDGET, "budget_tokens": 100}}),
        (400, "must be greater than `thinking.budget_tokens`", {"thinking": BUDGET, "max_tokens": 1024}),
        (400, "may only be set to 1", {"thinking": BUDGET, "temperature": 0}),
        (400, "forces tool use", {"thinking": BUDGET, "tools": WEATHER, "tool_choice": {"type": "any"}}),
        (400, "must start with a thinking block", {"thinking": BUDGET, "messages": [HI, use(), result()]}),
    ],
    "anthropic-compatible": [
        (400, "response_format.json_schema.strict: Field required", {"response_format": schema_format()}),
        (400, "strict: Input should be True", {"response_format": schema_format(strict=False)}),
        (400, "response_format.type: Input should be 'json_schema'", {"response_format": JSON_MODE}),
        (400, "property 'maxItems' is not supported", strictly(having({"type": "array", "maxItems": 3}))),
        (400, "`temperature` is deprecated for this model.", {"temperature": 0}),
        (400, "does not support oneOf, allOf, or anyOf", {"tools": tools(UNION)}),
        (400, "image exceeds 5 MB maximum", {"messages": [picture(HUGE_PNG)]}),
        (400, "must be non-empty", {"messages": [{**HI, "content": ""}]}),
        (400, "should match pattern", {"messages": exchange("functions.a:0")}),
    ],
    "kimi": [
        (400, "invalid temperature: only 1 is allowed for this model", {"temperature": 0}),
        (400, "only 0.6 is allowed", {"temperature": 1, "thinking": {"type": "disabled"}}),
        (400, "reasoning_content is missing", {"messages": exchange(reasoning_content="")}),
        (400, "must not be empty", {"messages": [HI, {**SAID, "content": ""}, HI]}),
        (400, "only allowed for messages with role 'user'", {"messages": [HI, picture(role="assistant")]}),
    ],
    "groq": [
        (400, "This model does not support response format `json_schema`.", strictly(VERDICT)),
        (400, "property 'reasoning_content' is unsupported", {"messages": exchange(reasoning_content="x")}),
        (400, "`reasoning_effort` is not supported", {"reasoning_effort": "low"}),
        (400, "content must be a string", {"messages": [picture()]}),
        (400, "less than or equal to `32768`", {"max_tokens": 40_000}),
    ],
    "gemini": [
        (400, "API key not valid", {"headers": {"Authorization": "Bearer wrong"}}),
        (
            400,
            "Function call is missing a thought_signature in functionCall parts.",
            {"messages": exchange()},
        ),
        (400, "Corrupted thought signature", {"messages": exchange(call=thought_signature("made up"))}),
        (400, "Unknown name", {"store": False}),
        (400, "items: missing field", {"tools": tools(NO_ITEMS)}),
        (400, "should be of type OBJECT", {"tools": tools({"anyOf": [CITY]})}),
    ],
    "deepseek": [
        (
            400,
            "thinking mode must be passed back to the API.",
            {"tools": tools(), "messages": [HI, SAID, HI]},
        ),
        (400, "This response_format type is unavailable now", strictly(VERDICT)),
        (400, "must contain the word 'json'", {"response_format": JSON_MODE}),
        (400, "unknown variant `image_url`", {"messages": [picture()]}),
        (400, "valid range of max_tokens", {"max_tokens": 500_000}),
    ],
    "mistral": [
        (400, "was call_1 but must be a-z, A-Z, 0-9, with a length of 9.", {"messages": exchange("call_1")}),
        (422, "Extra inputs are not permitted", {"messages": exchange(reasoning_content="x")}),
        (422, "Extra inputs are not permitted", {"max_completion_tokens": 100}),
        (400, "reasoning_effort is not enabled", {"reasoning_effort": "low"}),
        (400, "either content or tool_calls", {"messages": [HI, {**SAID, "content": ""}, HI]}),
        (400, "Unexpected role 'user' after role 'tool'", {"messages": [*exchange(), HI]}),
        (400, "Unexpected role 'user' after role 'user'", {"messages": [HI, HI]}),
        (400, "Expected last role User or Tool", {"messages": [HI, SAID]}),
    ],
    "fireworks": [
        (400, "Cannot specify both", {"max_tokens": 9, "max_completion_tokens": 9}),
        (400, "field: 'messages[1].reasoning'", {"messages": exchange(reasoning="x")}),
    ],
    "openrouter": [
        (
            400,
            "Invalid `signature`",
            {"messages": exchange(reasoning_details=[{"text": "x", "signature": "y"}])},
        ),
        (400, "A maximum of 4 blocks", {"messages": [{**HI, "content": [CACHED] * 5}]}),
        (400, "does not support oneOf, allOf, or anyOf", {"tools": tools(UNION)}),
    ],
    "lm-studio": [
        (400, "'response_format.type' must be 'json_schema' or 'text'", {"response_format": JSON_MODE}),
        (400, "No user query found", {"messages": [SYSTEM]}),
    ],
    "llama-cpp-router": [
        (500, "System message must be at the beginning", {"messages": [HI, SYSTEM]}),
        (500, "image input is not supported", {"messages": [picture()]}),
    ],
    "thinker": [(400, "131072 in the completion", {"max_tokens": 131_072})],
    "ollama-cloud": [(400, "does not support image input", {"messages": [picture()]})],
}


@pytest.mark.parametrize("name", RULES)
def test_each_rule_refuses(http, start, name):
    mock = start(name)
    for status, text, fields in RULES[name]:
        response = post(http, mock, **fields)
        assert text in response.text.replace('\\"', '"')
        assert response.status_code == status, text
    assert len(mock.refusals) == len(mock.bodies) == len(RULES[name])
    assert mock.script.requests == []


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_lists_its_model_and_refuses_past_its_window(http, start, name):
    mock = start(name, window=1000)
    (listed,) = http.get(f"{mock.url}/models", headers=credentials(mock)).json()["data"]
    assert listed["id"].removeprefix("models/") == mock.model
    assert post(http, mock).status_code == 200
    assert post(http, mock, messages=[{**HI, "content": "word " * 1000}]).status_code == 400
    assert "The mock" not in mock.refusals[0]


def test_errors_have_their_providers_shapes(http, start):
    assert post(http, start("gemini"), messages=exchange()).json()[0]["error"]["status"] == "INVALID_ARGUMENT"
    assert post(http, start("mistral"), messages=exchange("call_1")).json()["code"] == "3280"
    assert post(http, start("anthropic"), temperature=0).json()["type"] == "error"
    assert post(http, start("llama-cpp-router", window=1)).json()["error"]["n_ctx"] == 1


def test_gemini_takes_the_placeholder_for_another_models_call(http, start):
    messages = exchange(call=thought_signature("skip_thought_signature_validator"))
    assert post(http, start("gemini"), messages=messages).status_code == 200


def test_a_signature_binds_its_model_its_text_and_its_prefix(http, start):
    mock, older = start("anthropic"), start("anthropic-older")
    thought, text = post(http, mock, system="A").json()["content"]
    assert thought["thinking"] == ""

    def replay(to, *blocks, **fields):
        return post(http, to, messages=[HI, {**SAID, "content": blocks}, HI], **{"system": "A", **fields})

    assert replay(mock, thought, text, system=[{**CACHED, "text": "A"}]).status_code == 200
    assert "Invalid `signature`" in replay(older, thought, text).text
    assert "Invalid `signature`" in replay(mock, {**thought, "thinking": "x"}, text).text
    assert "cannot be `thinking`" in replay(mock, thought).text
    assert "bound to a different conversation" in replay(mock, thought, text, system="B").text
    assert "bound to a different conversation" in replay(mock, thought, text, tools=WEATHER).text
    assert replay(mock, text, system="B").status_code == 200
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    assert replay(mock, thought, text, system="B", thinking=dropping, headers=beta).status_code == 200

    thought, redacted, text = post(http, older, thinking=BUDGET).json()["content"]
    assert replay(older, thought, redacted, text).status_code == 200
    assert "cannot be modified" in replay(older, thought, text).text
    assert "Invalid `data`" in replay(older, thought, {**redacted, "data": "x"}, text).text


def test_reasoning_items_come_back_whole_to_their_model(http, start):
    mock = start("gpt-6")
    mock.script.then(Call("weather", text="Looking."))
    asked = {"path": "/responses", "instructions": "A", "tools": FLAT_WEATHER}
    lines = post(http, mock, stream=True, **asked).text.splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    partial = next(event["item"] for event in events if event["type"] == "response.output_item.added")
    reasoning, message, call = events[-1]["response"]["output"]
    output = {"type": "function_call_output", "call_id": call["call_id"], "output": "Wet"}
    bare_call = {key: value for key, value in call.items() if key != "id"}

    def replay(to, *items, **fields):
        return post(http, to, input=[HI, *items], **asked | fields)

    assert replay(mock, reasoning, message, call, output).status_code == 200
    assert "could not be verified" in replay(start("gpt-5.6"), reasoning, call, output).text
    assert "could not be verified" in replay(mock, partial, call, output).text
    assert "not persisted" in replay(mock, {**reasoning, "encrypted_content": None}, call, output).text
    assert "required following item" in replay(mock, reasoning, HI).text
    assert "must keep its 'phase'" in replay(mock, reasoning, {**message, "phase": None}, call, output).text
    assert "required 'reasoning' item" in replay(mock, call, output, instructions="B").text
    assert "required 'reasoning' item" in replay(mock, bare_call, output).text
    assert replay(mock, bare_call, output, instructions="B").status_code == 200


def test_thought_spends_the_cap_and_the_script_keeps_its_step(http, start):
    mock = start("thinker")
    mock.script.then(Say("Saturday."))
    (short,) = post(http, mock, max_tokens=2000).json()["choices"]
    assert (short["message"]["content"], short["finish_reason"]) == ("", "length")
    assert post(http, mock, max_tokens=4000).json()["choices"][0]["message"]["content"] == "Saturday."
    assert len(mock.wasted) == 1


def test_each_format_tells_of_a_cut_answer(http, start):
    fireworks, claude, gpt = start("fireworks"), start("anthropic"), start("gpt-6")
    for mock in (fireworks, claude, gpt):
        mock.script.fallback = Say("word " * 2000)
    assert post(http, fireworks).json()["usage"]["completion_tokens"] == 2048
    assert post(http, fireworks, max_tokens=4000).json()["choices"][0]["finish_reason"] == "stop"
    assert post(http, claude, max_tokens=100).json()["stop_reason"] == "max_tokens"
    assert (
        "event: response.incomplete" in post(http, gpt, "/responses", max_output_tokens=100, stream=True).text
    )


def test_a_schema_in_the_prompt_reaches_the_script(http, start):
    ollama, groq = start("ollama-cloud"), start("groq")
    for mock in (ollama, groq):
        mock.script.on_schema("verdict", Json({"fine": True}))

    def said(mock, **fields):
        return post(http, mock, **fields).json()["choices"][0]["message"]["content"]

    assert "{" not in said(ollama, **strictly(VERDICT))
    assert said(ollama, messages=[IN_PROMPT, HI]) == '```json\n{"fine": true}\n```'
    assert said(groq, messages=[IN_PROMPT, HI], response_format=JSON_MODE) == '{"fine": true}'
    assert groq.script.schema_requests("verdict")[0].schema == VERDICT


def test_openrouter_gives_its_cost_and_takes_its_details_as_streamed(http, start):
    mock = start("openrouter")
    lines = post(http, mock, stream=True).text.splitlines()
    chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    details = [d for chunk in chunks for d in chunk["choices"][0]["delta"].get("reasoning_details", [])]
    assert chunks[-1]["usage"]["cost"] == mock.cost(mock.usages[0]) > 0
    assert post(http, mock, messages=[HI, {**SAID, "reasoning_details": details}, HI]).status_code == 200
    assert post(http, mock, messages=[HI, {**SAID, "reasoning_details": details[1:]}, HI]).status_code == 400


def test_the_router_has_a_window_only_for_a_named_model(http, start):
    mock = start("llama-cpp-router")
    pages = [http.get(f"{mock.origin}/props", params=query).json() for query in ({}, {"model": mock.model})]
    assert [page["default_generation_settings"]["n_ctx"] for page in pages] == [0, mock.window]


@pytest.mark.parametrize(("name", "path"), [("gemini", None), ("anthropic", None), ("gpt-6", "/responses")])
def test_failures_and_gates_work_in_each_format(http, start, name, path):
    mock, gate = start(name), Gate()
    mock.script.then(Fail(429), BreakOff("Half"), Say("One two", hold=gate, after=1))
    assert post(http, mock, path, stream=True).status_code == 429
    with pytest.raises(httpx.RemoteProtocolError):
        post(http, mock, path, stream=True)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post, http, mock, path, stream=True)
        gate.wait_reached()
        gate.open()
        assert " two" in held.result().text
    assert mock.refusals == []

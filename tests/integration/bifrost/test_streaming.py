import json

import pytest

from souveraine.v1.bifrost_pb2 import FAILURE_KIND_INVALID_RESPONSE, ResponseSchema
from tests.support.bifrost import MEMORY, Outcome
from tests.support.model import Call, Calls, Gate, Raw, Say, chunk

STOP = chunk("stop")


def test_text_arrives_while_the_model_is_still_writing(bifrost, model):
    model.then(Say("One two three.", hold=(gate := Gate()), after=1))
    stream = bifrost.start(model.handle)
    assert next(stream).delta.text == "One"
    gate.open()
    rest = Outcome(list(stream))
    assert (rest.streamed, rest.text, rest.reply.model) == (" two three.", "One two three.", model.handle)
    assert rest.reply.usage.prompt_tokens == model.requests[0].tokens


def test_tokens_that_are_waiting_go_as_one_delta(bifrost, model):
    model.then(
        Raw(["".join(f"data: {json.dumps(event)}\n\n" for event in [*[chunk(content="a")] * 50, STOP])])
    )
    assert [event.delta.text for event in bifrost.chat(model.handle).events[:-1]] == ["a" * 50]


def test_connections_are_reused(bifrost, provider, model):
    bifrost.chat(model.handle)
    before = len(provider.connections)
    assert [bifrost.chat(model.handle).text for _ in range(20)] == ["OK."] * 20
    assert len(provider.connections) == before


def test_cancelling_hangs_up_on_the_provider(bifrost, model):
    model.then(Say("Never finished.", hold=(gate := Gate()), after=1))
    stream = bifrost.start(model.handle)
    gate.wait_reached()
    stream.cancel()
    assert gate.wait_abandoned()


def test_two_hundred_streams_at_once(bifrost, model):
    model.fallback = Say("Slow and steady.", hold=(gate := Gate()), after=1)
    streams = [bifrost.start(model.handle) for _ in range(200)]
    gate.wait_reached(count=200)
    gate.open()
    assert {Outcome(list(stream)).text for stream in streams} == {"Slow and steady."}


def test_parallel_calls(bifrost, model):
    model.then(
        Calls([Call("memory", {"command": "ls"}, id="a"), Call("memory", "{oops", id="a")], "Looking.")
    )
    outcome = bifrost.chat(model.handle, tools=[MEMORY], parallel_tool_calls=True, temperature=0)
    assert outcome.calls == [("memory", '{"command": "ls"}'), ("memory", "{oops")]
    assert outcome.reply.tool_calls[0].id == "a" != outcome.reply.tool_calls[1].id
    (request,) = model.requests
    assert (request.tool_names, request["parallel_tool_calls"], request["temperature"]) == (
        ["memory"],
        True,
        0,
    )
    assert "tool_choice" not in request


def piece(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


CALL_STYLES = {
    "index 0 for all": [piece("read", '{"a": 1}', index=0, id="x"), piece("ls", "{}", index=0, id="y")],
    "no index, no id": [piece("read", '{"a": 1}'), piece("ls", "")],
    "arguments as objects": [piece("read", {"a": 1}, index=0), piece("ls", {}, index=1)],
    "name in pieces": [piece("re", index=0, id="x"), piece("ad", '{"a": 1}', index=0), piece("ls", index=1)],
    "name repeated": [piece("read", '{"a"', index=0), piece("read", ": 1}", index=0), piece("ls", index=1)],
    "interleaved": [piece("read", '{"a"', index=0), piece("ls", "{}", index=1), piece(None, ": 1}", index=0)],
}


@pytest.mark.parametrize("style", CALL_STYLES)
def test_tool_deltas(bifrost, model, style):
    outcome = bifrost.chat(model.then(Raw([*CALL_STYLES[style], STOP])).handle)
    assert outcome.calls == [("read", '{"a": 1}'), ("ls", "{}")]
    assert len({call.id for call in outcome.reply.tool_calls} - {""}) == 2


DETAIL = {"type": "reasoning.text", "index": 0, "text": "Hm."}
REASONING_STYLES = {
    "reasoning": [chunk(reasoning="Hm."), chunk(content="Yes")],
    "reasoning_content": [chunk(reasoning_content="Hm.", content=None), chunk(content="Yes")],
    "both fields": [chunk(reasoning="Hm.", reasoning_content="Hm."), chunk(content="Yes")],
    "details too": [chunk(reasoning="Hm.", reasoning_details=[DETAIL]), chunk(content="Yes")],
    "details alone": [chunk(reasoning_details=[DETAIL]), chunk(content="Yes")],
    "tags": [chunk(content=text) for text in ("<th", "ink>Hm.</", "think>\n", "\nYes")],
    "tags too": [chunk(reasoning_content="Hm.", content="<think>Hm."), chunk(content="</think>Yes")],
}


@pytest.mark.parametrize("style", REASONING_STYLES)
def test_reasoning(bifrost, model, style):
    outcome = bifrost.chat(model.then(Raw([*REASONING_STYLES[style], STOP])).handle)
    assert (outcome.reply.reasoning, outcome.text, outcome.streamed) == ("Hm.", "Yes", "Yes")
    assert "".join(event.delta.reasoning for event in outcome.events) == "Hm."


def test_comments_crlf_and_characters_split_across_chunks(bifrost, model):
    line = f"data:{json.dumps(chunk(content='é '), ensure_ascii=False)}\r\n\r\n".encode()
    middle = line.index("é".encode()) + 1
    halves = [chunk(content="\ud83d"), gate := Gate(), chunk(content="\ude00 \0 \ud83d")]
    model.then(Raw([": keep-alive\n\n", line[:middle], line[middle:], *halves, STOP]))
    stream = bifrost.start(model.handle)
    first = next(stream)
    gate.open()
    assert Outcome([first, *stream]).text == "é 😀 \ufffd \ufffd"


def test_the_last_usage_counts_and_a_missing_one_is_estimated(bifrost, model):
    def usage(count):
        details = {"prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens_details": None}
        return {"usage": {"prompt_tokens": 9, "completion_tokens": count, **details}}

    model.then(
        Raw([chunk(content="a") | usage(1), chunk("length") | usage(2)]), Raw([chunk(content="a"), STOP])
    )
    counted = bifrost.chat(model.handle)
    assert [value for _, value in counted.reply.usage.ListFields()] == [9, 2, 4]
    assert counted.completion.cut_short
    estimated = bifrost.chat(model.handle, estimated_prompt_tokens=77).reply.usage
    assert estimated.prompt_tokens == 77
    assert estimated.completion_tokens > 0


@pytest.mark.parametrize(("reported", "truncated"), [(2_000, True), (15_000, False)])
def test_a_silently_truncated_prompt_is_flagged(bifrost, model, reported, truncated):
    model.then(Raw([chunk(content="a"), STOP | {"usage": {"prompt_tokens": reported}}]))
    assert bifrost.chat(model.handle, estimated_prompt_tokens=20_000).completion.prompt_truncated == truncated


def test_a_provider_that_does_not_stream(bifrost, model):
    whole = {"choices": [{"message": {"content": "All at once."}, "finish_reason": "stop"}]}
    model.then(Raw([json.dumps(whole, indent=1)], "application/json"))
    assert bifrost.chat(model.handle).streamed == "All at once."


def test_done_ends_the_reply_though_the_connection_stays_open(bifrost, model):
    model.then(Raw([chunk(content="Hi"), STOP, "data: [DONE]\n\n", Gate()]))
    assert bifrost.chat(model.handle).text == "Hi"


def test_an_endless_reply_is_cut_off(bifrost, model):
    model.then(Raw([*[chunk(content="x" * 100_000)] * 21, gate := Gate()]))
    assert bifrost.chat(model.handle).failure.kind == FAILURE_KIND_INVALID_RESPONSE
    assert gate.wait_abandoned()


def test_a_background_call_with_a_schema_gets_only_the_completion(bifrost, model):
    shape = {"type": "object", "properties": {"facts": {"type": "array"}}, "required": ["facts"]}
    schema = ResponseSchema(name="facts", schema=json.dumps(shape))
    outcome = bifrost.chat(model.handle, schema=schema, background=True)
    assert (len(outcome.events), outcome.text) == (1, '{"facts": []}')
    assert model.schema_requests("facts")[0].schema == shape

"""Whatever a provider sends ends as a reply that can be stored and sent back, or as a named failure."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from souveraine.domain.messages import text_of
from souveraine.domain.text import parse_json
from souveraine.v1.bifrost_pb2 import ChatRequest, Completion
from souveraine_bifrost.errors import ModelError, parse_error, retry_after
from souveraine_bifrost.formats.anthropic import AnthropicMessages
from souveraine_bifrost.formats.chat import ChatCompletions
from souveraine_bifrost.formats.responses import Responses
from souveraine_bifrost.replies.reply import Reply
from tests.support.damage import damaged_json, damaged_text
from tests.support.model import chunk

EVENTS = [
    chunk(reasoning_details=[{"type": "reasoning.text", "text": "Hm", "index": 0}]),
    chunk(reasoning_content="So", reasoning_details=[{"type": "reasoning.text", "text": "So", "index": 0}]),
    chunk(content="<think>Well</think> Hel"),
    chunk(content=[{"type": "text", "text": "lo"}]),
    chunk(tool_calls=[{"index": 0, "id": "call_1", "function": {"name": "ls", "arguments": '{"a"'}}]),
    chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
    {"choices": [], "usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 3}}},
]
ENVELOPES = [
    '{"reply": "Caf\\u00e9 \\ud83d\\ude00\\n"}',
    '```json\n{"tool": "ls", "arguments": {"a": [1]}}\n```',
]
PIECES = [
    "\\u",
    "\\ud83d",
    "\\x",
    "NaN",
    "\n\ndata: ",
    "\nerror: ",
    "[DONE]",
    "<think>",
    "</think>",
    '"reply": ',
]


def stream_of(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


def outcome(stream, *, enveloped=False, wire_format=ChatCompletions):
    """The stored reply, or None after a failure."""
    wire, deltas = wire_format(reply := Reply(ChatRequest(), enveloped=enveloped)), []
    try:
        for line in stream.encode().split(b"\n"):
            wire.read_line(line)
            deltas.append(reply.take_delta())
        reply.finish()
        deltas.append(reply.take_delta())
        completion = Completion.FromString(reply.completion("m").SerializeToString())
        message = completion.reply
    except ModelError as error:
        assert str(error)
        return None
    # Clients are sent what follows the part that was streamed.
    text = "".join(delta.text for delta in deltas if delta)
    assert text_of(message.content).startswith(text) or not text.strip() or completion.restated
    assert isinstance(json.loads(message.provider_state.parts or "[]"), list)
    assert message.reasoning.startswith("".join(delta.reasoning for delta in deltas if delta))
    assert len({call.id for call in message.tool_calls}) == len(message.tool_calls)
    assert isinstance(parse_json(message.reasoning_details or "[]"), list)
    return text_of(message.content), [(call.name, call.arguments) for call in message.tool_calls]


def test_the_sample_is_a_whole_reply():
    assert outcome(stream_of(EVENTS)) == ("Hello", [("ls", '{"a": 1}')])


@given(damaged_json(EVENTS), st.booleans())
def test_events_of_the_wrong_shape(events, enveloped):
    assert outcome(stream_of(events), enveloped=enveloped) != ("", [])


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
    ]


ITEMS = [
    {"type": "reasoning", "id": "rs", "summary": [{"text": "Hm"}], "encrypted_content": "x"},
    {"type": "message", "id": "msg", "phase": "commentary", "content": [{"text": "Hello"}]},
    {"type": "function_call", "id": "fc", "call_id": "c", "name": "ls", "arguments": '{"a": 1}'},
]
NATIVE_EVENTS = {
    AnthropicMessages: [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
        *block(0, {"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "s"}),
        *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Hello"}),
        *block(
            2,
            {"type": "tool_use", "id": "t", "name": "ls"},
            {"type": "input_json_delta", "partial_json": '{"a": 1}'},
        ),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
    ],
    Responses: [
        {"type": "response.output_text.delta", "output_index": 1, "delta": "Hello"},
        {"type": "response.output_item.done", "output_index": 0, "item": ITEMS[0]},
        {"type": "response.completed", "response": {"output": ITEMS, "usage": {"input_tokens": 9}}},
    ],
}


@pytest.mark.parametrize("wire_format", NATIVE_EVENTS)
@given(data=st.data())
def test_native_events_of_the_wrong_shape(wire_format, data):
    events = NATIVE_EVENTS[wire_format]
    assert outcome(stream_of(events), wire_format=wire_format) == ("Hello", [("ls", '{"a": 1}')])
    assert outcome(stream_of(data.draw(damaged_json(events))), wire_format=wire_format) != ("", [])


@given(damaged_text([stream_of(EVENTS)], PIECES))
def test_a_damaged_stream(stream):
    assert outcome(stream) != ("", [])


@given(damaged_text([*ENVELOPES, "<think>Hm</think>Hi"], PIECES), st.integers(1, 5), st.booleans())
@example(r'{"reply": "\uCaf\u00e9"}', 1, True)
def test_damaged_content_reads_the_same_however_it_is_cut(content, size, enveloped):
    def cut_every(step):
        events = [chunk(content=content[at : at + step]) for at in range(0, len(content), step)]
        return outcome(stream_of([*events, chunk("stop")]), enveloped=enveloped)

    assert cut_every(size) == cut_every(10_000)


ERROR = {
    "error": {"message": "The maximum context length is 4096 tokens", "code": "400", "detail": [{"a": 1}]}
}


@given(
    damaged_json(ERROR).map(json.dumps) | damaged_text([json.dumps(ERROR)]), st.sampled_from([0, 400, 503])
)
def test_any_error_body_gives_a_reason(body, status):
    error = parse_error(body, status)
    assert str(error).partition(": ")[2] and 0 <= error.window < 2**31


@given(damaged_text(["7", "1.5", "Thu, 01 Jan 2026 00:00:09 GMT", "Thu, 01 Jan 2026 00:00:09 +0100"]))
def test_any_retry_after_is_a_wait_or_none(value):
    assert (retry_after({"retry-after": value}, datetime(2026, 1, 1, tzinfo=UTC)) or 0) >= 0

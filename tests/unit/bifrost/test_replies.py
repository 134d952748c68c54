import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from souveraine.domain.messages import text_of
from souveraine.domain.text import clean
from souveraine.settings.bifrost import BifrostSettings
from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine_bifrost.errors import ModelError, parse_error, retry_after
from souveraine_bifrost.formats.chat import ChatCompletions
from souveraine_bifrost.providers.endpoint import api_root
from souveraine_bifrost.replies.reply import Reply
from souveraine_bifrost.routing.chat import retry_delay
from tests.support.model import chunk

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
texts = st.text(st.characters(codec="utf-8") | st.sampled_from('"\\u\n😀')).map("x".__add__)


def read(content, size, *, enveloped=False):
    """The finished message and the streamed text, for content that arrives `size` characters at a time."""
    wire, deltas = ChatCompletions(reply := Reply(ChatRequest(), enveloped=enveloped)), []
    for start in range(0, len(content), size):
        wire.read_event(json.dumps(chunk(content=content[start : start + size])))
        deltas.append(reply.take_delta())
    wire.read_event(json.dumps(chunk("stop")))
    reply.finish()
    deltas.append(reply.take_delta())
    return reply.completion("m").reply, "".join(delta.text for delta in deltas if delta)


@quick
@given(texts, st.integers(1, 9), st.booleans())
def test_an_enveloped_reply_is_the_same_however_it_is_cut(text, size, escaped):
    message, streamed = read(json.dumps({"reply": text}, ensure_ascii=escaped), size, enveloped=True)
    assert text_of(message.content) == streamed == clean(text)


@quick
@given(texts, texts, st.integers(1, 9))
def test_inline_thinking_is_split_off_however_it_is_cut(thought, text, size):
    message, streamed = read(f"\n<think>{thought}<</think>\n{text}<think>", size)
    assert (message.reasoning, streamed) == (clean(f"{thought}<"), clean(f"{text}<think>"))


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    ("content", "text", "calls"),
    [
        ("Just text.", "Just text.", []),
        ("```python\nx = 1\n```", "```python\nx = 1\n```", []),
        ('{"other": 1}', '{"other": 1}', []),
        ('{"reply": "cut sho', "cut sho", []),
        ('{"mood": "good", "reply": "Hi"}', "Hi", []),
        ('```json\n{"reply": "Hi"}\n```', "Hi", []),
        ('{"arguments": {"a": 1}, "tool": "ls"}', "", [("ls", '{"a": 1}')]),
        ('{"tool": "ls", "arguments": {"a', "", [("ls", '{"a')]),
    ],
)
def test_answers_that_are_no_tidy_envelope(content, text, calls, size):
    message, streamed = read(content, size, enveloped=True)
    assert (streamed, [(call.name, call.arguments) for call in message.tool_calls]) == (text, calls)


KEYS = (
    "choices delta content reasoning reasoning_details tool_calls function name id usage finish_reason error"
)
values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@quick
@given(values)
def test_any_json_gives_a_reply_or_a_named_failure(value):
    for event in (value, {"choices": [value]}, {"choices": [{"delta": value}]}, chunk(tool_calls=[value])):
        wire = ChatCompletions(reply := Reply(ChatRequest()))
        try:
            wire.read_event(json.dumps(chunk("stop", content="x")))
            wire.read_event(json.dumps(event))
            reply.finish()
            assert reply.completion("m").reply.content
        except ModelError as error:
            assert str(error)


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ({"code": "context_length_exceeded", "message": "Too long."}, 0),
        ({"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192, "code": 500}, 8192),
        ({"message": "This model's maximum context length is 4096 tokens. You requested 5000."}, 4096),
        ("Trying to keep the first 7400 tokens. The model is loaded with context length of only 4096", 4096),
        ({"message": "prompt is too long: 210000 tokens > 200000 maximum"}, 200_000),
        ({"message": "the input length exceeds the context length"}, 0),
    ],
)
@pytest.mark.parametrize("status", [0, 400, 500])
def test_overflows_are_recognised(error, window, status):
    failure = parse_error(json.dumps({"error": error}), status)
    assert (failure.overflow, failure.window, failure.transient) == (True, window, False)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Thu, 01 Jan 2026 00:00:09 GMT"}, 9),
        ({"retry-after": "soon"}, 0.25),
        ({}, 0.25),
    ],
)
def test_the_wait_before_a_retry(headers, seconds):
    error = parse_error("busy", 429, retry_after(headers, datetime(2026, 1, 1, tzinfo=UTC)))
    assert retry_delay(error, 0, BifrostSettings()) == seconds


@pytest.mark.parametrize(
    ("path", "root"),
    [("/openai", "/openai/v1"), ("/v1beta/openai/", "/v1beta/openai"), ("/v1/chat/completions", "/v1")],
)
def test_addresses_with_a_path(path, root):
    assert api_root(f"http://localhost{path}") == f"http://localhost{root}"

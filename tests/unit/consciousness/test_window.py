from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.ids import derived_id
from souveraine.domain.messages import new_message, text_of, tokens_of, tool_result
from souveraine.domain.text import clip, estimate_tokens
from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, ROLE_USER, Message, ToolCall
from souveraine_consciousness.turn.step.entries import Entry, render_message
from souveraine_consciousness.turn.step.window import fit

sizes = st.sampled_from([1, 30, 400, 20_000])
exchanges = st.lists(
    st.tuples(sizes, st.lists(st.lists(sizes, min_size=1, max_size=3), max_size=3)), min_size=1
)


def for_model(message):
    render_message(message, shown := Message())
    return shown


def conversation(shape):
    messages = []
    for question, steps in shape:
        messages.append(new_message(ROLE_USER, "é" * question))
        messages[-1].id = derived_id("message", str(len(messages)))
        for results in steps:
            reply = new_message(ROLE_ASSISTANT)
            reply.step_id = reply.id
            reply.tool_calls.extend(
                ToolCall(id=f"c{n}", name="t", arguments="x" * s) for n, s in enumerate(results)
            )
            answers = [tool_result(reply, c, "y" * s) for c, s in zip(reply.tool_calls, results, strict=True)]
            messages += [reply, *reversed(answers)]
    return messages


@given(exchanges, st.integers(128, 5000))
def test_a_fitted_prompt_is_within_budget_and_keeps_calls_with_results(shape, budget):
    messages = conversation(shape[:12])
    before = [message.SerializeToString() for message in messages]
    fitted = fit(messages, budget).messages
    assert fit(messages, budget).tokens == sum(map(tokens_of, fitted))

    assert sum(map(tokens_of, fitted)) <= budget
    assert fitted[0].role == ROLE_USER
    assert [m for m in messages if m.role == ROLE_USER][-1].id in [m.id for m in fitted]
    expected = []
    for message in map(for_model, fitted):
        if message.role == ROLE_TOOL:
            assert message.tool_call_id == expected.pop(0)
        else:
            assert not expected
            expected = [call.id for call in message.tool_calls]
    assert not expected
    assert [message.SerializeToString() for message in messages] == before


def test_a_trimmed_prompt_keeps_its_start_on_most_turns():
    messages = conversation([(100, [])] * 400)
    starts = [fit(messages[:count], 6000).messages[0].id for count in range(200, 400)]
    assert len(set(starts)) < 30


def test_an_aside_is_shown_to_the_model_and_is_not_the_users_text():
    message = new_message(ROLE_USER, "Hello")
    message.aside = "noon"
    assert text_of(for_model(message).content) == "<context>noon</context>\nHello"
    assert text_of(message.content) == "Hello"


@given(st.text(), st.integers(1, 50), st.integers(20, 200))
def test_clipped_text_is_within_its_limit(text, times, limit):
    assert estimate_tokens(clip(text * times, limit)) <= limit


@given(exchanges, st.integers(128, 5000), st.integers(0, 40))
def test_entries_from_an_earlier_turn_change_nothing(shape, budget, settled):
    messages = conversation(shape[:12])
    known = {id(message): Entry(message) for message in messages[:settled]}
    fitted = fit(messages, budget, known)
    assert fitted.messages == fit(messages, budget).messages
    request = ChatRequest.FromString(b"".join(entry.encoded for entry in fitted.entries))
    assert list(request.messages) == [for_model(message) for message in fitted.messages]

from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.messages import new_message, text_of, tokens_of, tool_result
from souveraine.domain.text import estimate_tokens
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_ASSISTANT, ROLE_TOOL, ROLE_USER
from souveraine_consciousness.common.llm.transcript import Labels, in_pieces, transcript_lines
from souveraine_consciousness.passes.archivist.strategies import KEPT_RESULTS, Target, choose_eviction

STRATEGIES = st.sampled_from(["summary", "sliding_reflect", "sliding_window", "cull", "microcompact"])
TEXTS = st.sampled_from(["ok", "Thanks!", "yes", "No.", "Shall I?", "word " * 50, "語" * 400])
AIMS = st.builds(Target, st.integers(0, 4000), st.integers(1, 4000))


@st.composite
def contexts(draw):
    """Results may be stored after the message that opens the next exchange, as a client's are."""
    messages, late = [], []
    for _ in range(draw(st.integers(1, 8))):
        messages += [new_message(ROLE_USER, draw(TEXTS)), *late]
        reply = new_message(ROLE_ASSISTANT, draw(TEXTS))
        reply.step_id = reply.id
        for number in range(draw(st.integers(0, 3))):
            reply.tool_calls.add(id=f"call-{number}", name="read")
        late = [tool_result(reply, call, draw(TEXTS)) for call in reply.tool_calls]
        messages.append(reply)
        if draw(st.booleans()):
            messages, late = messages + late, []
        elif late:
            messages.append(new_message(ROLE_APPROVAL))
    for number, message in enumerate(messages + late):
        message.number = number
    return messages + late


@given(STRATEGIES, contexts(), AIMS)
def test_calls_and_results_stay_or_go_together_and_the_last_exchange_stays(strategy, messages, aim):
    gone = {message.id for message in choose_eviction(strategy, messages, aim).evicted}
    assert all((m.id in gone) == (m.step_id in gone) for m in messages if m.role == ROLE_TOOL)
    for role in (ROLE_USER, ROLE_ASSISTANT):
        assert [m for m in messages if m.role == role][-1].id not in gone


@given(contexts(), AIMS)
def test_a_slide_takes_the_oldest_and_enough_or_says_that_it_is_unfinished(messages, aim):
    made = choose_eviction("sliding_window", messages, aim)
    heard = [m for m in messages if m.role == ROLE_USER]
    gone = [m for m in made.evicted if m.role == ROLE_USER]
    assert gone == heard[: len(gone)]
    freed = sum(map(tokens_of, made.evicted))
    assert freed >= aim.free or made.unfinished or len(gone) == len(heard) - 1
    assert freed <= aim.most or len(gone) == 1


@given(contexts(), AIMS)
def test_culling_takes_only_acknowledgements(messages, aim):
    assert {text_of(m.content) for m in choose_eviction("cull", messages, aim).evicted} <= {"ok", "Thanks!"}


def test_an_answer_is_no_acknowledgement():
    texts = ["Thanks!", "Delete it?", "ok", "Done.", "yes", "Got it.", "no", "Fine by me.", "thanks"]
    messages = [new_message((ROLE_USER, ROLE_ASSISTANT)[n % 2], text) for n, text in enumerate(texts)]
    assert [text_of(m.content) for m in choose_eviction("cull", messages, Target(1, 1)).evicted] == [
        "Thanks!",
        "Got it.",
    ]


@given(contexts(), AIMS)
def test_microcompaction_spares_the_newest_results(messages, aim):
    made = choose_eviction("microcompact", messages, aim)
    assert not made.evicted
    assert set(made.shortened) <= {m.id for m in [m for m in messages if m.role == ROLE_TOOL][:-KEPT_RESULTS]}


@given(contexts(), st.integers(50, 3000))
def test_a_retelling_fits(messages, tokens):
    lines = transcript_lines(messages, tokens, Labels())
    assert lines
    assert estimate_tokens("\n".join(lines)) <= tokens


@given(st.lists(st.text("ab 語", max_size=900)), st.integers(10, 200))
def test_pieces_fit_and_lose_nothing(lines, tokens):
    pieces = in_pieces(lines, tokens)
    assert all(estimate_tokens(piece) <= tokens for piece in pieces)
    assert "".join(pieces).replace("\n", "") == "".join(lines)

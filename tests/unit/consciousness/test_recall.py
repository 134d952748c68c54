import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.text import estimate_tokens
from souveraine.v1.messages_pb2 import ROLE_USER, Message
from souveraine_consciousness.turn.context_note.recall import format_memories, holds_whole_history


@given(st.lists(st.tuples(st.text(max_size=20), st.text())), st.integers(0, 300))
def test_an_aside_keeps_to_its_budget(memories, tokens):
    aside = format_memories(memories, "", tokens)
    assert estimate_tokens(aside) <= tokens
    assert "</" not in aside


@pytest.mark.parametrize(
    ("numbers", "room", "expected"),
    [([1, 2, 4, 5, 7], 99, True), ([1, 2, 7], 99, False), ([4, 5, 7], 99, False), ([1, 2, 4], 9, False)],
)
def test_a_turn_knows_when_there_is_nothing_to_recall(numbers, room, expected):
    context = [Message(role=ROLE_USER, number=number) for number in numbers]
    assert holds_whole_history(context, room) == expected

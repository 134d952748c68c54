import pytest

from souveraine.v1.messages_pb2 import ROLE_USER, Message
from souveraine_consciousness.turn.context_note.recall import holds_whole_history
from souveraine_consciousness.turn.step.entries import Entry


@pytest.mark.parametrize(
    ("numbers", "room", "expected"),
    [([1, 2, 4, 5, 7], 99, True), ([1, 2, 7], 99, False), ([4, 5, 7], 99, False), ([1, 2, 4], 9, False)],
)
def test_a_turn_knows_when_there_is_nothing_to_recall(numbers, room, expected):
    context = [Entry(Message(role=ROLE_USER, number=number)) for number in numbers]
    assert holds_whole_history(context, room) == expected

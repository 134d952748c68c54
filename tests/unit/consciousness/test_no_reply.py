import pytest

from souveraine.domain.messages import new_message, text_of
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT
from souveraine_consciousness.turn import no_reply


@pytest.mark.parametrize(
    ("answer", "of_a_task", "of_a_reminder"),
    [
        *((word, "", "Pills") for word in ("no_reply", "NO REPLY", "**NO_REPLY**.", "[NO\\_REPLY]\n")),
        ("The disk is full.\n\nNO_REPLY", "The disk is full.", "The disk is full.\n\nPills"),
        ("NO_REPLY\nNothing new.", "Nothing new.", "Nothing new.\n\nPills"),
        ("No reply from Ida yet.", "No reply from Ida yet.", "No reply from Ida yet."),
    ],
)
def test_the_word_is_hidden_and_takes_nothing_else_with_it(answer, of_a_task, of_a_reminder):
    for reminder, expected in ((None, of_a_task), ("Pills", of_a_reminder)):
        no_reply.settle(reply := new_message(ROLE_ASSISTANT, answer), reminder, [])
        assert text_of(reply.content) == expected

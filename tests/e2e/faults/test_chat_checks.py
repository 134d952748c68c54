"""The check of a chat can fail."""

from collections import Counter

import pytest

from tests.e2e.faults.chat_checks import delivered_once
from tests.support.telegram import Sent


@pytest.mark.parametrize(
    ("texts", "in_doubt", "problem"),
    [
        ("abx", [], None),
        ("aabxx", [0, 3], None),
        ("ax", [], "never reached"),
        ("bax", [], "out of order"),
        ("aabx", [2], "came 2 times"),
        ("aaabx", [0], "came 3 times"),
        ("ab", [], "but 0 came"),
        ("abxx", [], "but 2 came"),
    ],
)
def test_a_loss_or_an_unexcused_repeat_is_found_out(texts, in_doubt, problem):
    sent = [Sent(number, 1, text, None, [], {}) for number, text in enumerate(texts)]
    found = list(delivered_once(sent, Counter(in_doubt), ["a", "b"], others=1))
    assert [problem in each for each in found] == [True] * bool(problem)

"""The checks of the outbox can fail."""

from collections import Counter

import pytest

from tests.e2e.faults.checks.chat import called_back, delivered_once, reminded_once
from tests.e2e.faults.clients.client import Attempt
from tests.support.deliveries import Post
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


def test_a_lapsed_lease_excuses_one_repeat():
    sent = [Sent(number, 1, text, None, [], {}) for number, text in enumerate("aabb")]
    assert len(list(delivered_once(sent, Counter(), ["a", "b"], others=0, lapses=1))) == 2
    assert not list(delivered_once(sent[:3], Counter(), ["a", "b"], others=0, lapses=1))


@pytest.mark.parametrize(
    ("texts", "garbled", "problems"),
    [
        (["Time for plan-1"], [], []),
        (["Time for plan-10"], [], ["plan-1 never reached the chat"]),
        (["?"], ["plan-1"], []),
        (
            ["Time for plan-1", "Please remind plan-1."],
            [],
            ["'plan-1' came 2 times, though its outcome was known"],
        ),
    ],
)
def test_a_reminder_that_is_lost_or_doubled_is_found_out(texts, garbled, problems):
    sent = [Sent(number, 1, text, None, [], {}) for number, text in enumerate(texts)]
    attempts = [Attempt("plan-0"), Attempt("plan-1", acknowledged=True)]
    assert list(reminded_once(sent, Counter(), attempts, garbled)) == problems


def test_a_callback_that_is_lost_or_comes_under_two_ids_is_found_out():
    def problems(*ids):
        return list(called_back([Post("", {"webhook-id": one}, b'{"run_id": "r"}') for one in ids], {"r"}))

    assert problems("a") == problems("a", "a") == []
    assert problems() == ["r was never called back"]
    assert problems("a", "b") == ["r came under 2 ids"]

"""How much of an imported history a model is shown at once, and what learning from it is likely to take."""

import math
from dataclasses import dataclass

MESSAGE_TOKENS = 2000
"""The most that is shown of one of the person's messages."""
CONTEXT_TOKENS = 80
"""What is shown of the reply before it, so that an answer to a question can be understood."""
MOST_MESSAGES = 100

_LABEL_TOKENS = 20
_LARGEST_BATCH = 12_000
_INSTRUCTION_TOKENS = 4000
"""For each batch: the instructions on finding statements and on entering them, and the facts so far."""
_ANSWER_SHARE = 0.1


@dataclass(frozen=True)
class Estimate:
    calls: int
    input_tokens: int
    output_tokens: int


def shown_tokens(tokens: int) -> int:
    """What a message of this length takes in a question."""
    return min(tokens, MESSAGE_TOKENS) + CONTEXT_TOKENS + _LABEL_TOKENS


def batch_tokens(window: int) -> int:
    return min(window * 3 // 8, _LARGEST_BATCH)


def estimate(messages: int, tokens: int, window: int) -> Estimate:
    """Each batch takes one call to find its statements, and one to enter them as facts."""
    batches = min(messages, math.ceil(max(tokens / batch_tokens(window), messages / MOST_MESSAGES)))
    answers = math.ceil(tokens * _ANSWER_SHARE)
    return Estimate(2 * batches, tokens + answers // 2 + batches * _INSTRUCTION_TOKENS, answers)

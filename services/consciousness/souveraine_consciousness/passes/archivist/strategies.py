"""The five compaction strategies. Each chooses what leaves the context, without a model. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import assert_never

from souveraine.domain.messages import text_of, tokens_of
from souveraine.settings.flags import Strategy
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message
from souveraine_consciousness.common.llm.steps import steps_of

KEPT_RESULTS = 5
BLANKED = "[old result left out]"
_OPENERS = (ROLE_USER, ROLE_SYSTEM)
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:ok|okay|thanks|thank you|got it|noted|understood|great|cool|you're welcome)[\s,.!]*){1,3}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Eviction:
    evicted: list[Message] = field(default_factory=list)
    shortened: dict[str, str] = field(default_factory=dict)
    """What stands in for a message's content, by its id."""
    unfinished: bool = False


@dataclass(frozen=True)
class Target:
    free: int
    """The tokens that should go."""
    most: int
    """The tokens that one pass can take."""
    more_follow: bool = False
    """Whether the context goes on after the messages that are given."""


def slides(strategy: Strategy) -> bool:
    """Whether the strategy takes the oldest messages away. The others thin out what a prompt shows."""
    return strategy not in ("microcompact", "cull")


def choose_eviction(strategy: Strategy, messages: Sequence[Message], target: Target) -> Eviction:
    match strategy:
        case "microcompact":
            return _blank_results(messages)
        case "cull":
            return _cull(messages)
        case "sliding_window" | "sliding_reflect" | "summary":
            return _slide(messages, target)
        case other:
            assert_never(other)


def _later_exchanges(messages: Sequence[Message]) -> list[int]:
    """Where each exchange but the first begins. The messages of one request open one exchange."""
    return [
        index
        for index, (before, message) in enumerate(pairwise(messages), 1)
        if message.role in _OPENERS
        and not (before.role in _OPENERS and message.run_id and before.run_id == message.run_id)
    ]


def _blank_results(messages: Sequence[Message]) -> Eviction:
    old = [message for message in messages if message.role == ROLE_TOOL][:-KEPT_RESULTS]
    worth_it = (m for m in old if not m.HasField("shortened") and len(text_of(m.content)) > len(BLANKED))
    return Eviction(shortened={message.id: BLANKED for message in worth_it})


def _cull(messages: Sequence[Message]) -> Eviction:
    bare, asked = [], False
    for message in messages[: max(_later_exchanges(messages), default=0)]:
        text = text_of(message.content).strip()
        only_text = not message.tool_calls and all(part.HasField("text") for part in message.content)
        # After a question, "ok" is an answer.
        spoken = message.role in (ROLE_USER, ROLE_ASSISTANT)
        if spoken and only_text and not asked and _ACKNOWLEDGEMENT.fullmatch(text):
            bare.append(message)
        asked = "?" in text
    return Eviction(bare)


def _slide(messages: Sequence[Message], target: Target) -> Eviction:
    """Cuts where an exchange begins, so the last one always stays, and each call keeps its result."""
    steps = steps_of(messages)
    cuts = _later_exchanges([step[0] for step in steps])
    if target.more_follow and not cuts:
        cuts = list(range(1, len(steps)))
    if not cuts or target.free <= 0:
        return Eviction()
    freed = [0, *accumulate(sum(map(tokens_of, step)) for step in steps)]
    wanted = next((index for index in cuts if freed[index] >= target.free), cuts[-1])
    cut = min(wanted, max((index for index in cuts if freed[index] <= target.most), default=cuts[0]))
    leaving = {message.id for step in steps[:cut] for message in step}
    # Approvals belong to no step, and a result may be stored after the message that opens the next exchange.
    evicted = [m for m in messages if m.id in leaving or m.number < steps[cut][0].number]
    return Eviction(evicted, unfinished=freed[cut] < target.free and (cut < wanted or target.more_follow))

"""Detects a model that repeats the same tool calls with the same results. Pure."""

import json
from collections.abc import Sequence

from souveraine.domain.messages import text_of
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import Message

WARN_AFTER = 2
STOP_AFTER = 4
"""Both count steps in a row that brought nothing new."""
POLLING_SECONDS = 2.0
"""A call that takes this long has given the world time to change, so repeating it is no stall."""

_WARNING = "You have made this call before, with the same result. Do something else, or answer."
_FINAL_WARNING = "Your calls bring nothing new, so you have no more tools. Answer now with what you know."


class StallDetector:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._repeats = 0

    @property
    def stalled(self) -> bool:
        return self._repeats >= STOP_AFTER

    def note(self, reply: Message, results: Sequence[Message], seconds: float) -> None:
        texts = {result.tool_call_id: text_of(result.content) for result in results}
        outcomes = {hash((c.name, _meaning(c.arguments), texts.get(c.id))) for c in reply.tool_calls}
        self._repeats = self._repeats + 1 if outcomes <= self._seen and seconds < POLLING_SECONDS else 0
        self._seen |= outcomes

    def advised(self, context: Sequence[Message]) -> Sequence[Message]:
        """The context, with a warning beside the last result if calls repeat. The warning is not stored."""
        if self._repeats < WARN_AFTER:
            return context
        last = Message()
        last.CopyFrom(context[-1])
        last.aside = _FINAL_WARNING if self.stalled else _WARNING
        return [*context[:-1], last]


def _meaning(arguments: str) -> str:
    try:
        return json.dumps(parse_json(arguments), sort_keys=True)
    except Invalid:
        return arguments

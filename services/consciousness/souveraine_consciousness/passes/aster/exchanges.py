"""An exchange, from its first message to the last reply, and its transcript for Aster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from souveraine.domain.messages import text_of
from souveraine.domain.text import clip, estimate_tokens, one_line
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message

_SPEAKERS = {ROLE_USER: "User", ROLE_ASSISTANT: "Assistant", ROLE_SYSTEM: "System"}
_TOOL_TOKENS = 400
_SHORTEST_LINE_TOKENS = 32
SEPARATOR = "\n\n"


@dataclass(frozen=True)
class Exchange:
    messages: Sequence[Message]
    scheduled: bool = False
    """Begun by a schedule, under whatever role."""

    @property
    def began_at(self) -> float:
        return self.messages[0].created_at

    @property
    def may_schedule(self) -> bool:
        """Whether Aster may set a reminder: not if a schedule began this, or the agent set one itself."""
        succeeded = {m.tool_call_id for m in self.messages if m.role == ROLE_TOOL and not m.failed}
        return not self.scheduled and not any(
            call.name == "schedule" and '"create"' in call.arguments and call.id in succeeded
            for message in self.messages
            for call in message.tool_calls
        )

    def transcript(self, tokens: int | None = None) -> str:
        """The exchange as text. To fit `tokens`, the longest messages are clipped first."""
        lines = [line for message in self.messages for line in self._lines(message)]
        if tokens is None:
            return "\n".join(lines)
        each = tokens
        while True:
            text = "\n".join(one_line(clip(line, each)) for line in lines)
            if estimate_tokens(text) <= tokens or each <= _SHORTEST_LINE_TOKENS:
                return clip(text, tokens)
            each = each * 3 // 4

    def _lines(self, message: Message) -> Iterator[str]:
        text = text_of(message.content)
        if message.role == ROLE_TOOL:
            verb = "failed" if message.failed else "returned"
            yield one_line(f"Tool {message.name} {verb}: {clip(text, _TOOL_TOKENS)}")
        elif message.role in _SPEAKERS and text.strip():
            by_schedule = self.scheduled and message.role != ROLE_ASSISTANT
            yield one_line(f"{'Schedule' if by_schedule else _SPEAKERS[message.role]}: {text}")
        for call in message.tool_calls:
            yield one_line(f"Assistant called {call.name}: {clip(call.arguments, _TOOL_TOKENS)}")


def how_many_fit(exchanges: Sequence[Exchange], tokens: int) -> int:
    """How many to review together, at least one. They must all agree on `may_schedule`."""
    kinds = set()
    for count, exchange in enumerate(exchanges):
        if text := exchange.transcript():
            kinds.add(exchange.may_schedule)
            tokens -= estimate_tokens(text + SEPARATOR)
        if count and (tokens < 0 or len(kinds) > 1):
            return count
    return len(exchanges)

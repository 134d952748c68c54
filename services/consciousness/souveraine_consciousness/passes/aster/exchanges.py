"""An exchange, from its first message to the last reply, and its transcript for Aster."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from souveraine.domain.agent_messages import agent_speaker, is_from_agent
from souveraine.domain.messages import has_images, text_of
from souveraine.domain.text import clip, estimate_tokens, printable_line
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message

_TOOL_TOKENS = 400
_SHORTEST_TOKENS = 32
_HEADING_TOKENS = 24
_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Said:
    """A message as Aster sees it."""

    message: Message
    speaker: str
    text: str
    by_person: bool

    def line(self, tokens: int | None = None) -> str:
        """Further lines are indented, so that no text can pass for another message."""
        text = "\n  ".join(line for line in self.text.splitlines() if line.strip())
        return f"{self.speaker}: " + (clip(text, tokens).replace("\n", "\n ") if tokens else text)


@dataclass(frozen=True)
class Exchange:
    messages: Sequence[Message]
    scheduled: bool = False
    """Begun by a schedule, under whatever role."""

    @property
    def began_at(self) -> float:
        return self.messages[0].created_at

    @property
    def said(self) -> list[Said]:
        return [
            Said(message, speaker, text, message.role == ROLE_USER and not self.scheduled)
            for message in self.messages
            if (speaker := self._speaker(message)) and (text := _text(message))
        ]

    def _speaker(self, message: Message) -> str:
        name = printable_line(message.name or message.sender_id, _NAME_CHARACTERS)
        if message.role == ROLE_ASSISTANT:
            return "Assistant"
        if message.role == ROLE_TOOL:
            return f"Tool {name} (not the user) {'failed' if message.failed else 'returned'}"
        if message.role not in (ROLE_USER, ROLE_SYSTEM):
            return ""
        if is_from_agent(message):
            return agent_speaker(message.name)
        if self.scheduled:
            return "Schedule (not the user)"
        if message.role == ROLE_SYSTEM:
            return "System note (not the user)"
        return f'User "{name}"' if name else "User"


def numbered(exchanges: Sequence[Exchange]) -> dict[int, Said]:
    """The messages by the numbers that `transcript` gives them."""
    return dict(enumerate((said for exchange in exchanges for said in exchange.said), 1))


def transcript(exchanges: Sequence[Exchange], zone: tzinfo, tokens: int) -> str:
    """To fit `tokens`, the longest messages are clipped first."""
    each: int | None = None
    said = [exchange.said for exchange in exchanges]
    while True:
        lines, number = [], 0
        for exchange, messages in zip(exchanges, said, strict=True):
            date = datetime.fromtimestamp(exchange.began_at, zone)
            lines.append(f"\nExchange of {date:%a %Y-%m-%d %H:%M} ({zone}):")
            lines += [f"[{number + n}] {one.line(each)}" for n, one in enumerate(messages, 1)]
            number += len(messages)
        text = "\n".join(lines).lstrip()
        if estimate_tokens(text) <= tokens or (each and each <= _SHORTEST_TOKENS):
            return clip(text, tokens)
        each = max(_SHORTEST_TOKENS, (each or tokens) * 7 // 8)


def how_many_fit(exchanges: Sequence[Exchange], tokens: int) -> int:
    """How many to review together, at least one."""
    for count, exchange in enumerate(exchanges):
        tokens -= _HEADING_TOKENS + sum(estimate_tokens(said.line()) + 2 for said in exchange.said)
        if count and tokens < 0:
            return count
    return len(exchanges)


def _text(message: Message) -> str:
    text = text_of(message.content).strip()
    if message.role == ROLE_TOOL:
        return clip(text, _TOOL_TOKENS) or "(nothing)"
    calls = [f"(calls {call.name} {clip(call.arguments, _TOOL_TOKENS)})" for call in message.tool_calls]
    return " ".join(filter(None, [text, "(an image)" * has_images(message), *calls]))

"""Renders messages as plain text that fits a model's window. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from souveraine.domain.agent_messages import agent_speaker, is_from_agent
from souveraine.domain.messages import text_of
from souveraine.domain.text import clip, escape_closing_tags, estimate_tokens, printable_line
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message

_SPEAKERS = {ROLE_USER: "User", ROLE_ASSISTANT: "Assistant", ROLE_TOOL: "Tool result", ROLE_SYSTEM: "Server"}
_TOOL_TOKENS = 300
_SHORTEST_LINE = 40
_SURE_WINDOW = 2048
_NAME_CHARACTERS = 40


@dataclass(frozen=True)
class Labels:
    """What a transcript says about its messages besides their roles."""

    zone: tzinfo = UTC
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The numbers by which a model may name messages, by their ids."""
    scheduled: Collection[str] = ()
    """The ids of the messages that a schedule sent in the user's role."""

    def of(self, message: Message) -> str:
        if is_from_agent(message):
            return agent_speaker(message.name)
        if message.role != ROLE_USER:
            return _SPEAKERS[message.role]
        number = f"[{self.numbers[message.id]}] " if message.id in self.numbers else ""
        person = f"User {printable_line(message.name, _NAME_CHARACTERS)}".strip()
        day = datetime.fromtimestamp(message.created_at, self.zone).date()
        return f"{number}{'Schedule' if message.id in self.scheduled else person} ({day})"


def trusted_window(window: int, failures: int) -> int:
    """The window to plan for. Token counts are estimates, so a pass that keeps failing uses half."""
    return max(window // 2, min(window, _SURE_WINDOW)) if failures >= 2 else window


def transcript_lines(messages: Iterable[Message], tokens: int, labels: Labels) -> list[str]:
    """A line for each message. To fit, the longest are clipped first, and then the oldest are left out."""
    lines = [line for message in messages if (line := _line(message, labels))]
    cap = tokens
    while cap > _SHORTEST_LINE and sum(min(_cost(line), cap) for line in lines) > tokens:
        cap = max(cap * 7 // 8, _SHORTEST_LINE)
    kept = []
    for line in reversed(lines):
        kept.append(clip(line, cap - 1))
        tokens -= _cost(kept[-1])
        if tokens < 0:
            kept.pop()
            break
    return kept[::-1]


def in_pieces(lines: Sequence[str], tokens: int) -> list[str]:
    """Groups lines into texts of at most `tokens`, losing nothing. Only a longer line is split."""
    pieces: list[list[str]] = []
    room = 0
    for part in (part for line in lines for part in _halved(line, tokens)):
        if _cost(part) > room:
            pieces.append([])
            room = tokens
        pieces[-1].append(part)
        room -= _cost(part)
    return ["\n".join(piece) for piece in pieces]


def _halved(line: str, tokens: int) -> list[str]:
    if _cost(line) <= tokens:
        return [line]
    return [part for half in halves(line) for part in _halved(half, tokens)]


def halves(text: str) -> tuple[str, str]:
    """Splits a text near its middle: between lines if possible, or else between words."""
    middle = len(text) // 2
    middle = text.rfind("\n", middle // 2, middle) + 1 or text.rfind(" ", middle // 2, middle) + 1 or middle
    return text[:middle], text[middle:]


def _cost(line: str) -> int:
    return estimate_tokens(line) + 1


def _line(message: Message, labels: Labels) -> str:
    text = text_of(message.content).strip()
    parts = [clip(text, _TOOL_TOKENS) if message.role == ROLE_TOOL else text]
    parts += ["[image]" for part in message.content if part.HasField("image_url")]
    parts += [f"[calls {call.name} {clip(call.arguments, _TOOL_TOKENS)}]" for call in message.tool_calls]
    # Further lines are indented, so that none can pass for another message.
    said = escape_closing_tags(" ".join(filter(None, parts))).replace("\n", "\n ")
    return f"{labels.of(message)}: {said}" if said and message.role in _SPEAKERS else ""

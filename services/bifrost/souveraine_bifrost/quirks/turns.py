"""Converts messages to format-neutral turns, with valid call ids and no other model's opaque state."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from souveraine.domain.messages import text_of
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message, Part
from souveraine_bifrost.quirks.dialect import Dialect, Quirk
from souveraine_bifrost.quirks.json_tools import replayable
from souveraine_bifrost.quirks.json_values import Json

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")
_UNSEEN = "[an image that you cannot see]"


@dataclass(frozen=True, slots=True)
class Image:
    url: str
    detail: str = ""


Content = str | Image


@dataclass(frozen=True, slots=True)
class SentCall:
    id: str
    stored_id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Turn:
    """Later calls may share it, so a wire format must not change it."""

    role: Literal["user", "assistant", "tool"]
    pieces: list[Content]
    calls: Sequence[SentCall] = ()
    call_id: str = ""
    failed: bool = False
    reasoning: str = ""
    """This and the fields below are set only on a reply that the same model made."""
    details: str = ""
    parts: list[Json] = field(default_factory=list)
    prefix: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(piece for piece in self.pieces if isinstance(piece, str))

    def in_order(self) -> Iterator[tuple[Json, str | SentCall | None]]:
        """A reply's stored parts, each with the text or call that it stands for, or None if it is opaque."""
        text, calls = self.text, {call.stored_id: call for call in self.calls}
        texts_left = sum("text_length" in part for part in self.parts)
        for part in self.parts:
            if "text_length" in part:
                texts_left -= 1
                piece = text[: part["text_length"]] if texts_left else text
                text = text[len(piece) :]
                if piece:
                    yield part, piece
            elif "call" not in part:
                yield part, None
            elif call := calls.pop(part["call"], None):
                yield part, call
        if text:
            yield {}, text
        placed = {part.get("call") for part in self.parts}
        yield from (({}, call) for call in self.calls if call.stored_id not in placed)


@dataclass(frozen=True)
class ModelIdentity:
    """The model that is being asked, for telling its earlier replies from other models'."""

    handles: Collection[str]
    owner: str
    """Identifies the account, format and model. See `ProviderState.owner`."""


def wire_name(name: str) -> str:
    """A tool's name in the characters that every provider takes."""
    if _TOOL_NAME.fullmatch(name):
        return name
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[:54]}_{short_id(name)}"


def short_id(seed: str) -> str:
    """A digest of nine characters. Mistral takes no other call id, and every provider takes these."""
    return hashlib.sha256(seed.encode()).hexdigest()[:9]


def turns_of(
    messages: Sequence[Message | Turn], speaker: ModelIdentity, dialect: Dialect
) -> tuple[list[str], list[Turn]]:
    """Splits messages into the texts of the leading system messages, and turns for the rest."""
    system: list[str] = []
    turns: list[Turn] = []
    ids, no_vision = _CallIds(Quirk.SHORT_CALL_IDS in dialect.quirks), "images" in dialect.refused
    # Results carry only text, and nothing may come between them, so their images follow the last.
    images: list[Content] = []
    for message in messages:
        if not isinstance(message, Turn) and message.role == ROLE_TOOL:
            content = message.content[:]
            answered = ids.answer(message.tool_call_id)
            turns.append(Turn("tool", [text_of(content)], call_id=answered, failed=message.failed))
            images += _pieces((part for part in content if part.image_url), no_vision)
            continue
        if images:
            turns.append(Turn("user", images))
            images = []
        if isinstance(message, Turn):
            turns.append(message)
        elif message.role == ROLE_SYSTEM and not turns:
            system.append(text_of(message.content))
        elif message.role != ROLE_ASSISTANT:
            # A later system message keeps its place, so that the cached start of the prompt holds.
            turns.append(_user_turn(message, no_vision))
        elif (reply := _reply(message, speaker, dialect, ids)).pieces or reply.calls:
            turns.append(reply)
    return system, [*turns, Turn("user", images)] if images else turns


def lone_turn(message: Message, speaker: ModelIdentity, dialect: Dialect) -> Turn | None:
    """The message's turn, if that is the same wherever it stands."""
    if message.role == ROLE_USER:
        return _user_turn(message, "images" in dialect.refused)
    if message.role != ROLE_ASSISTANT or message.tool_calls:
        return None
    reply = _reply(message, speaker, dialect, _CallIds(short=False))
    return reply if reply.pieces else None


def _user_turn(message: Message, no_vision: bool) -> Turn:
    name = "System" if message.role == ROLE_SYSTEM else message.name
    return Turn("user", _pieces(message.content[:], no_vision, name) or [""])


class _CallIds:
    """Renames a call that another model made, or whose id an earlier one has, and its result with it."""

    def __init__(self, short: bool) -> None:
        self._short = short
        self._used: set[str] = set()
        self._unanswered: dict[str, list[str]] = {}

    def call(self, stored: str, own: bool) -> str:
        sent = stored if stored and (_SHORT_ID.fullmatch(stored) or (own and not self._short)) else ""
        sent = sent or short_id(stored)
        while sent in self._used:
            sent = short_id(sent)
        self._used.add(sent)
        self._unanswered.setdefault(stored, []).append(sent)
        return sent

    def answer(self, stored: str) -> str:
        return (self._unanswered.get(stored) or [stored]).pop(0)


def _reply(message: Message, speaker: ModelIdentity, dialect: Dialect, ids: _CallIds) -> Turn:
    turn = Turn("assistant", [part.text for part in message.content[:] if part.text])
    state = message.provider_state if message.HasField("provider_state") else None
    own = state.owner == speaker.owner if state else message.model in speaker.handles
    if message.tool_calls:
        turn.calls = [
            SentCall(ids.call(call.id, own), call.id, wire_name(call.name), replayable(call.arguments))
            for call in message.tool_calls
        ]
    if own:
        turn.reasoning = message.reasoning
    if own and Quirk.STALE_STATE not in dialect.quirks:
        turn.details = message.reasoning_details
        if state:
            turn.parts, turn.prefix = json.loads(state.parts), state.prefix
    return turn


def _pieces(content: Iterable[Part], no_vision: bool, speaker: str = "") -> list[Content]:
    pieces: list[Content] = []
    for part in content:
        if text := part.text:
            # The `name` field takes few characters, and most chat templates drop it.
            pieces.append(f"{speaker}: {text}" if speaker else text)
            speaker = ""
        elif url := part.image_url:
            pieces.append(_UNSEEN if no_vision else Image(url, part.image_detail))
    return pieces

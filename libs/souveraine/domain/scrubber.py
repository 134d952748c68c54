"""`Scrubber`: takes what is being forgotten out of messages and other stored values."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from souveraine.domain.messages import text_of
from souveraine.domain.recalled import drop_lost_sources
from souveraine.domain.redaction import MAX_CHARACTERS, MAX_TEXTS, Redaction, is_specific
from souveraine.domain.text import parse_json
from souveraine.domain.tool_actions import OWN_TOOLS
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ROLE_TOOL, Message, Part

PLACEHOLDER = "[forgotten]"
"""Stands for a text of which nothing is left, since providers refuse empty messages."""

_SHORTEST_QUOTE_BYTES = 12
_SENTENCE_BREAK = re.compile("(?<=[.!?])\\s+|(?<=[。\uff01\uff1f।])|\n")


class Scrubber:
    """`texts` go wherever they are, and the messages with `message_ids` go whole.

    `quotes` are the sentences of those messages. They go only from what quotes the memory, such as context
    notes and search results, since another message may use the same words for something else.
    """

    def __init__(
        self, texts: Sequence[str] = (), message_ids: Iterable[str] = (), quotes: Sequence[str] = ()
    ) -> None:
        self.message_ids = frozenset(message_ids)
        self._texts = [Redaction(some) for some in in_batches(texts)]
        self._quotes = [*self._texts, *map(Redaction, in_batches(quotes))]

    def matches(self, text: str, *, quoting: bool = False) -> bool:
        return any(each.matches(text) for each in (self._quotes if quoting else self._texts))

    def matches_name(self, name: str) -> bool:
        return any(each.matches_name(name) for each in self._texts)

    def clean(self, text: str, *, quoting: bool = False) -> str:
        """The text without the sentences that are forgotten, or the placeholder if that is all of it."""
        return (self._without(text, quoting) or PLACEHOLDER) if text else ""

    def clean_lines(self, text: str, *, quoting: bool = False) -> str:
        for each in self._quotes if quoting else self._texts:
            text = each.remove_lines(text)
        return text

    def clean_strings(self, value: Any, *, quoting: bool = False) -> Any:
        """Cleans the strings of a JSON value, and keeps its shape."""
        if isinstance(value, dict):
            return {key: self.clean_strings(inner, quoting=quoting) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.clean_strings(inner, quoting=quoting) for inner in value]
        return self.clean(value, quoting=quoting) if isinstance(value, str) else value

    def scrub(self, message: Message) -> bool:
        """Cleans a message in place, and says whether that changed it. Calls keep their ids and names."""
        before = message.SerializeToString()
        if message.id in self.message_ids:
            _blank(message)
        else:
            self._clean_message(message)
        changed = message.SerializeToString() != before
        if changed or self.matches(message.reasoning_details) or self.matches(message.provider_state.parts):
            return drop_sealed_state(message) or changed
        return False

    def _without(self, text: str, quoting: bool = False) -> str:
        for each in self._quotes if quoting else self._texts:
            text = each.remove(text)
        return text

    def _clean_message(self, message: Message) -> None:
        quoting = message.role == ROLE_TOOL and message.name in OWN_TOOLS
        self._clean_parts(message.content, quoting)
        message.reasoning = self._without(message.reasoning)
        if (aside := self.clean_lines(message.aside, quoting=True)) != message.aside:
            message.aside = aside
            drop_lost_sources(message)
        if message.HasField("shortened"):
            message.shortened = self.clean(message.shortened, quoting=quoting)
        if message.role != ROLE_TOOL and self.matches(message.name):
            message.name = ""
        for call in message.tool_calls:
            if self.matches(call.arguments):
                call.arguments = self._clean_arguments(call.arguments)
        for approval in message.approvals:
            self._clean_parts(approval.result.content, False)
            if approval.decision.reason:
                approval.decision.reason = self.clean(approval.decision.reason)

    def _clean_arguments(self, arguments: str) -> str:
        """Always a JSON object, as providers demand."""
        with suppress(Invalid):
            if isinstance(value := parse_json(arguments), dict):
                return self._without(json.dumps(self.clean_strings(value), ensure_ascii=False)) or "{}"
        return "{}"

    def _clean_parts(self, parts: Iterable[Part], quoting: bool) -> None:
        for part in parts:
            if part.HasField("text"):
                part.text = self.clean(part.text, quoting=quoting)
            elif not part.image_url.startswith("data:") and self.matches(part.image_url):
                part.text = PLACEHOLDER


def drop_sealed_state(message: Message) -> bool:
    """Drops a provider's signatures and encrypted reasoning. Returns whether there were any."""
    had_some = message.HasField("provider_state") or bool(message.reasoning_details)
    message.ClearField("provider_state")
    message.ClearField("reasoning_details")
    return had_some


def quotes_of(messages: Iterable[Message]) -> list[str]:
    """The messages' sentences, without those too short to tell where they came from."""
    texts = (text_of(message.content) for message in messages if message.role != ROLE_TOOL)
    sentences = (each.strip() for text in texts for each in _SENTENCE_BREAK.split(text))
    long_enough = (each for each in sentences if len(each.encode()) >= _SHORTEST_QUOTE_BYTES)
    return list(dict.fromkeys(piece for each in long_enough for piece in matchable(each)))


def matchable(text: str) -> list[str]:
    """A text of any length as pieces that a `Redaction` takes. None if it has too few letters."""
    size = len(text) // (len(text) // (MAX_CHARACTERS - 1) + 1) + 1
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    return [piece for piece in pieces if is_specific(piece) and piece != PLACEHOLDER]


def in_batches(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + MAX_TEXTS] for start in range(0, len(texts), MAX_TEXTS)]


def _blank(message: Message) -> None:
    for parts in (message.content, *(approval.result.content for approval in message.approvals)):
        if parts:
            del parts[:]
            parts.add(text=PLACEHOLDER)
    for call in message.tool_calls:
        call.arguments = "{}"
    for approval in message.approvals:
        if approval.decision.reason:
            approval.decision.reason = PLACEHOLDER
    for field in ("reasoning", "aside", "shortened", "attachments", "recalled"):
        message.ClearField(field)

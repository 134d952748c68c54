"""Which parts of an exchange can be evidence: those that the agent did not write."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from souveraine.domain.beliefs.evidence import Source, split_into_sources
from souveraine.domain.messages import text_of
from souveraine.domain.text import parse_json
from souveraine.domain.tool_actions import WEB_TOOLS
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ROLE_TOOL, ROLE_USER, Message, ToolCall

MAX_WINDOWS = 8
"""The most windows of the user's text that one exchange yields. Longer texts should be ingested."""
_CLAIM_WORDS = 6
"""A shorter query is only a subject, which an honest page names too."""


def user_sources(exchange: Sequence[Message], *, scheduled: bool) -> list[Source]:
    """The user's messages. A scheduled exchange has none, since the agent may have written its prompt."""
    said = [] if scheduled else [message for message in exchange if message.role == ROLE_USER]
    found = [
        source
        for m in said
        for source in split_into_sources(
            "message", m.id, text_of(m.content), _date(m), m.name, m.conversation_id
        )
    ]
    return found[:MAX_WINDOWS]


def web_sources(exchange: Sequence[Message]) -> Iterator[Source]:
    """The results of web tools. Any other tool can hand the agent its own words back."""
    calls = {(message.step_id, call.id): call for message in exchange for call in message.tool_calls}
    for result in exchange:
        call = calls.get((result.step_id, result.tool_call_id))
        if result.role == ROLE_TOOL and not result.failed and call and call.name in WEB_TOOLS:
            text, asked = text_of(result.content), _arguments(call)
            # A search or a page may quote what it was asked.
            for phrase in (value for value in asked.values() if len(value.split()) >= _CLAIM_WORDS):
                text = text.replace(phrase, "")
            name = asked.get("url", call.name)
            yield from split_into_sources("web", result.id, text, _date(result), name, result.conversation_id)


def _arguments(call: ToolCall) -> dict[str, str]:
    with contextlib.suppress(Invalid):
        if isinstance(arguments := parse_json(call.arguments), dict):
            return {name: value for name, value in arguments.items() if isinstance(value, str)}
    return {}


def _date(message: Message) -> datetime:
    return datetime.fromtimestamp(int(message.created_at), UTC)

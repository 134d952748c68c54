"""What a person is told, in Markdown, when a run ends."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from souveraine.domain.messages import text_of
from souveraine.domain.schedules import NO_REPLY
from souveraine.domain.text import clip, one_line, parse_json, shorten
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message, ToolCall

_ARGUMENT_TOKENS = 600
_ERROR_CHARACTERS = 600
_CUT_SHORT = {
    "cancelled": "Stopped before the reply was finished.",
    "max_steps": "I stopped here, because this took more steps than one turn may have.",
    "max_tokens_exceeded": "The reply breaks off, because it reached the model's limit of length.",
    "no_tool_call": "I stopped, since I did not call a tool that my rules demand.",
    "invalid_tool_call": "I stopped, since my calls kept breaking my tool rules.",
}
NO_ANSWER = "The model ended its turn without an answer."


def spoken(messages: Sequence[Message]) -> list[Message]:
    """The replies with words for the user. None if the last word is `NO_REPLY`, which takes back the rest."""
    said = [
        message
        for message in messages
        if message.role == ROLE_ASSISTANT
        and not (message.failed or message.left_out)
        and (text_of(message.content).strip() or _is_no_reply(message))
    ]
    if said and _is_no_reply(said[-1]):
        return []
    return [message for message in said if not _is_no_reply(message)]


def joined(said: Sequence[Message]) -> str:
    return "\n\n".join(text_of(message.content).strip("\n").rstrip() for message in said)


def literal(text: str) -> str:
    """Markdown that shows a person's own text as they wrote it."""
    return re.sub(r"[\\*_`~\[]|&(?=#?\w+;)", r"\\\g<0>", text)


def why_unfinished(stop_reason: str, error: str | None) -> str:
    """Empty if the run ended as it should."""
    if error:
        return f"I could not answer: {shorten(one_line(error), _ERROR_CHARACTERS)}"
    return _CUT_SHORT.get(stop_reason, "")


def approval_request(calls: Sequence[ToolCall]) -> str:
    """Each call is in a code block, so that its arguments cannot hide in markup or pass for our words."""
    shown = (f"{call.name} {clip(_readable(call.arguments), _ARGUMENT_TOKENS)}" for call in calls)
    return "\n\n".join([f"May I run {'this' if len(calls) == 1 else 'these'}?", *map(_code_block, shown)])


def _is_no_reply(message: Message) -> bool:
    return (text_of(message.content) or message.shortened).strip("`*. \t\r\n") == NO_REPLY


def _readable(arguments: str) -> str:
    with suppress(Invalid):
        return json.dumps(parse_json(arguments), ensure_ascii=False, indent=1)
    return arguments


def _code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"

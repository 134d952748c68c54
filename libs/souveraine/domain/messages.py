"""Pure helpers for conversation messages."""

import time
from collections.abc import Iterable, Sequence

from souveraine.domain.ids import new_id
from souveraine.domain.text import estimate_tokens, parse_json
from souveraine.errors import Invalid
from souveraine.v1.events_pb2 import Delta
from souveraine.v1.messages_pb2 import (
    NOT_RUN_NO,
    ROLE_APPROVAL,
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    WAIT_NONE,
    Message,
    NotRun,
    Part,
    Role,
    ToolCall,
    Usage,
)

FRAMING_TOKENS = 5
"""What a chat template adds around a message or a call."""
IMAGE_TOKENS = 800
SEND_MESSAGE = "send_message"


def new_message(role: Role.ValueType, text: str = "") -> Message:
    content = [Part(text=text)] if text else []
    return Message(id=new_id("message"), role=role, content=content, created_at=time.time())


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(part.text for part in parts if part.HasField("text"))


def has_images(message: Message) -> bool:
    return any(part.HasField("image_url") for part in message.content)


def tool_result(
    reply: Message, call: ToolCall, text: str, *, failed: bool = False, not_run: NotRun.ValueType = NOT_RUN_NO
) -> Message:
    result = new_message(ROLE_TOOL, text)
    result.not_run = not_run
    result.step_id, result.tool_call_id, result.name, result.failed = (
        reply.step_id,
        call.id,
        call.name,
        failed,
    )
    return result


def inline_send_message_calls(reply: Message) -> bool:
    """Turns well-formed `send_message` calls into the reply's text. Returns whether there were any."""
    sent = [(call, text) for call in reply.tool_calls if (text := _sent_text(call)) is not None]
    reply.sent_at.extend(at for at, call in enumerate(reply.tool_calls) if _sent_text(call) is not None)
    for call, text in sent:
        reply.content.add(text=text)
        reply.tool_calls.remove(call)
    return bool(sent)


def _sent_text(call: ToolCall) -> str | None:
    if call.name != SEND_MESSAGE or call.wait != WAIT_NONE:
        return None
    try:
        text = parse_json(call.arguments)["message"]
    except (Invalid, KeyError, TypeError):
        return None
    return text if isinstance(text, str) else None


def unanswered_calls(reply: Message, messages: Sequence[Message]) -> list[ToolCall]:
    answered = {m.tool_call_id for m in messages if m.role == ROLE_TOOL and m.step_id == reply.step_id}
    return [call for call in reply.tool_calls if call.id not in answered]


def exchange_starts(messages: Sequence[Message]) -> list[int]:
    """The indexes at which exchanges begin: a user's message, or a system message that opens a run."""
    return [
        index
        for index, message in enumerate(messages)
        if message.role == ROLE_USER
        or (
            message.role == ROLE_SYSTEM
            and message.run_id
            and (not index or messages[index - 1].run_id != message.run_id)
        )
    ]


def tokens_of(message: Message) -> int:
    """What the message costs in a prompt. Every turn asks this of every message in its context."""
    if message.role == ROLE_APPROVAL:
        return 0
    total, content = FRAMING_TOKENS, ""
    for part in message.content[:]:  # A slice is several times quicker to go through than the field.
        if text := part.text:
            content += text
        elif part.image_url and not message.images_left_out:
            total += IMAGE_TOKENS
    total += estimate_tokens(
        message.aside + (message.shortened if message.HasField("shortened") else content)
    )
    if message.tool_calls or message.HasField("provider_state"):
        # Only then is reasoning replayed. It may be sealed, and longer than the summary that is shown.
        total += max(estimate_tokens(message.reasoning), message.usage.reasoning_tokens)
        total += sum(2 * FRAMING_TOKENS + estimate_tokens(c.name + c.arguments) for c in message.tool_calls)
    return total


def total_usage(messages: Iterable[Message]) -> Usage:
    total = Usage()
    for message in messages:
        for field, value in message.usage.ListFields():
            setattr(total, field.name, value is True or getattr(total, field.name) + value)
    return total


def reply_so_far(run_id: str, delta: Delta, reasoning: str, text: str) -> Message:
    """Builds the message for a reply that was streamed only in part."""
    return Message(
        id=delta.message_id,
        role=ROLE_ASSISTANT,
        run_id=run_id,
        step_id=delta.step_id,
        created_at=delta.created_at,
        reasoning=reasoning,
        content=[Part(text=text)],
    )

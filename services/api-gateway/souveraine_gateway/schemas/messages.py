"""Stored messages as Letta shows them. One stored message may become several, which share its id."""

import time
from collections.abc import Collection, Iterator, Sequence

from souveraine.domain.ids import new_id
from souveraine.domain.messages import has_images, text_of
from souveraine.v1.events_pb2 import RunEnd
from souveraine.v1.messages_pb2 import (
    LEFT_OUT_WITHDRAWN,
    ROLE_APPROVAL,
    ROLE_ASSISTANT,
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    WAIT_NONE,
    Approval,
    Message,
    Part,
    Role,
    ToolCall,
)
from souveraine_gateway.schemas.common import Json, date

_ROLES = {
    "system_message": ROLE_SYSTEM,
    "user_message": ROLE_USER,
    "reasoning_message": ROLE_ASSISTANT,
    "assistant_message": ROLE_ASSISTANT,
    "tool_call_message": ROLE_ASSISTANT,
    "approval_request_message": ROLE_ASSISTANT,
    "tool_return_message": ROLE_TOOL,
    "approval_response_message": ROLE_APPROVAL,
    "summary_message": ROLE_SUMMARY,
}


def roles_for(message_types: Collection[str] | None) -> set[Role.ValueType] | None:
    return {_ROLES[kind] for kind in message_types if kind in _ROLES} if message_types else None


def message_json(message: Message, message_types: Collection[str] | None = None) -> list[Json]:
    pieces = (piece for piece in _pieces(message) if not message_types or piece[0] in message_types)
    return [_head(message, kind) | fields for kind, fields in pieces]


def end_json(run_id: str, end: RunEnd) -> tuple[Json, Json]:
    """The stop reason and the usage."""
    usage = end.usage
    return {"message_type": "stop_reason", "stop_reason": end.stop_reason, "run_id": run_id}, {
        "message_type": "usage_statistics",
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "cached_input_tokens": usage.cached_tokens,
        "reasoning_tokens": usage.reasoning_tokens,
        "step_count": end.step_count,
        "run_id": run_id,
        "run_ids": [run_id],
    }


def error_json(run_id: str, stop_reason: str, error: str) -> Json:
    return {
        "message_type": "error_message",
        "run_id": run_id,
        "error_type": stop_reason,
        "message": error,
        "detail": error,
    }


def _head(message: Message, kind: str) -> Json:
    # Clients join chunks by otid, so each kind of piece needs its own.
    own_otid = f"{message.id.removeprefix('message-')}-{kind.partition('_')[0]}"
    head: Json = {"id": message.id, "date": date(message.created_at), "message_type": kind}
    head["otid"] = message.otid or own_otid
    optional = ("run_id", "step_id", "name", "sender_id")
    head |= {name: value for name in optional if (value := getattr(message, name))}
    if (message.failed and message.role == ROLE_ASSISTANT) or message.left_out == LEFT_OUT_WITHDRAWN:
        head["is_err"] = True
    return head


def _pieces(message: Message) -> Iterator[tuple[str, Json]]:
    text = text_of(message.content)
    if message.role == ROLE_ASSISTANT:
        if message.reasoning:
            yield "reasoning_message", {"reasoning": message.reasoning, "source": "reasoner_model"}
        if text:
            yield "assistant_message", {"content": text}
        if running := [call for call in message.tool_calls if call.wait == WAIT_NONE]:
            yield "tool_call_message", _calls(running)
        if waiting := [call for call in message.tool_calls if call.wait != WAIT_NONE]:
            yield "approval_request_message", _calls(waiting)
    elif message.role == ROLE_TOOL:
        result = _result(message.tool_call_id, text, message.failed)
        # Letta's types allow parts only in the list.
        parts = {"tool_return": [part_json(part) for part in message.content]} if has_images(message) else {}
        yield (
            "tool_return_message",
            result | {"output": text, "tool_returns": [{"type": "tool", **result, **parts}]},
        )
    elif message.role == ROLE_APPROVAL:
        yield "approval_response_message", {"approvals": [_approval(a) for a in message.approvals]}
    elif message.role == ROLE_SUMMARY:
        yield "summary_message", {"summary": text}
    elif message.role == ROLE_SYSTEM:
        yield "system_message", {"content": text}
    else:
        plain = len(message.content) == 1 and message.content[0].HasField("text")
        yield "user_message", {"content": text if plain else [part_json(part) for part in message.content]}


def _calls(calls: Sequence[ToolCall]) -> Json:
    shown = [{"name": call.name, "arguments": call.arguments, "tool_call_id": call.id} for call in calls]
    return {"tool_call": shown[0], "tool_calls": shown}


def _result(call_id: str, text: str, failed: bool) -> Json:
    return {"tool_call_id": call_id, "tool_return": text, "status": "error" if failed else "success"}


def _approval(approval: Approval) -> Json:
    if approval.HasField("result"):
        result = approval.result
        return {"type": "tool", **_result(approval.tool_call_id, text_of(result.content), result.failed)}
    decision = {"approve": approval.decision.approve, "reason": approval.decision.reason or None}
    return {"type": "approval", "tool_call_id": approval.tool_call_id, **decision}


def part_json(part: Part) -> Json:
    if part.HasField("text"):
        return {"type": "text", "text": part.text}
    media_type, inline, data = part.image_url.removeprefix("data:").partition(";base64,")
    if inline and part.image_url.startswith("data:"):
        source = {"type": "base64", "media_type": media_type, "data": data}
        return {
            "type": "image",
            "source": source | ({"detail": part.image_detail} if part.image_detail else {}),
        }
    return {"type": "image", "source": {"type": "url", "url": part.image_url}}


def ping_json(run_id: str | None) -> Json:
    return {"message_type": "ping", "id": new_id("ping"), "date": date(time.time()), "run_id": run_id}


def role_name(message: Message) -> str:
    return Role.Name(message.role).removeprefix("ROLE_").lower()


def function_calls_json(message: Message) -> list[Json]:
    """The message's tool calls in OpenAI's shape, which Letta uses for stored messages."""
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]

"""The protocol's events, each without the envelope that its socket adds. Pure."""

import time
from collections.abc import Sequence

from souveraine.domain.ids import new_id
from souveraine.store.conversation.queued_messages import QueuedMessage
from souveraine.store.conversation.runs import Run
from souveraine_gateway.schemas.app_server import Choices
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.usecases.waiting_calls import Question

LETTA_CODE_VERSION = "0.34.98"
"""The release whose protocol this is."""


def server_info() -> Json:
    served = (
        "agent_management",
        "conversation_management",
        "memory_management",
        "runtime_start",
        "agent_free_conversations",
        "runtime_external_tools_update",
        "runtime_tool_policy",
        "structured_outputs",
    )
    return {
        "backend": "api",
        "letta_code_version": LETTA_CODE_VERSION,
        "protocol_version": 1,
        "capabilities": dict.fromkeys(served, True) | {"split_channels": False},
    }


def deltas(messages: Sequence[Json]) -> list[Json]:
    """Clients read only the first call of a delta, so each call gets its own."""
    single = (
        message | ({"tool_call": call, "tool_calls": [call]} if call else {})
        for message in messages
        for call in message.get("tool_calls", [None])
    )
    return [{"type": "stream_delta", "delta": {"type": "message", **message}} for message in single]


def lifecycle(kind: str, **fields: object) -> Json:
    head = {"id": new_id("lifecycle"), "date": date(time.time()), "message_type": kind}
    return {"type": "stream_delta", "delta": head | fields}


def loop_error(message: str, *, is_terminal: bool) -> Json:
    return lifecycle("loop_error", message=message, stop_reason="error", is_terminal=is_terminal)


def loop_status(status: str, run_id: str | None) -> Json:
    state = {"status": status, "active_run_ids": [run_id] if run_id else [], "executing_tool_call_ids": []}
    return {"type": "update_loop_status", "loop_status": state}


def turn_finished(turn_id: str, run_id: str, stop_reason: str, error: str) -> Json:
    ending = {"turn_id": turn_id, "run_id": run_id, "stop_reason": stop_reason}
    return {"type": "turn_finished", **ending} | ({"error": error} if error else {})


def queue_update(queue: Sequence[QueuedMessage], removed: Sequence[Json] = ()) -> Json:
    items = [
        {
            "id": one.id,
            "client_message_id": one.id,
            "kind": "message",
            "source": "user",
            "content": [part for item in one.inputs for part in item["content"]],
            "enqueued_at": date(one.created_at),
        }
        | ({"paused": True, "error": one.refusal} if one.refusal else {})
        for one in queue
    ]
    return {"type": "update_queue", "queue": items, "removed": list(removed)}


def message_id_of(run: Run) -> str:
    return str(run.request.client_data.get("client_message_id", run.id))


def dequeued(run: Run) -> Json:
    """Also tells a client who began a turn that is not its own."""
    request = run.request
    sources = {"cron": request.scheduled, "channel": request.channel_id, "subagent": request.origin}
    source = next((name for name, fits in sources.items() if fits), "user")
    return {"client_message_id": message_id_of(run), "disposition": "dequeued", "source": source}


def cancelled(message_id: str) -> Json:
    return {"client_message_id": message_id, "disposition": "cancelled", "source": "user"}


def request_for(question: Question, runtime: Json) -> Json:
    if question.wants == "decision":
        return {"type": "control_request", **_control_request(question), **runtime}
    return {"type": "external_tool_call_request", "request_id": question.id, **_call(question)}


def call_withdrawn(question_id: str) -> Json:
    reason = "the call no longer waits"
    return {"type": "external_tool_call_cancel", "request_id": question_id, "reason": reason}


def device_status(socket_id: str, choices: Choices, questions: Sequence[Question], *, busy: bool) -> Json:
    toolset = choices.policy.toolset.base
    status = {
        "current_connection_id": socket_id,
        "connection_name": "Souveraine",
        "is_online": True,
        "is_processing": busy,
        "current_permission_mode": choices.mode,
        "current_working_directory": choices.cwd,
        "current_toolset": "none" if toolset == "none" else "default",
        "current_toolset_preference": toolset,
        "letta_code_version": LETTA_CODE_VERSION,
        "pending_control_requests": [_control_request(one) for one in questions if one.wants == "decision"],
        "supported_commands": ["clear", "compact", "context-limit", "remember", "toolset"],
        "git_context": None,
        "memory_directory": None,
        "background_processes": [],
    }
    return {"type": "update_device_status", "device_status": status}


def _call(question: Question) -> Json:
    return {"tool_call_id": question.call.id, "tool_name": question.call.name, "input": question.arguments}


def _control_request(question: Question) -> Json:
    request = {
        "subtype": "can_use_tool",
        **_call(question),
        "permission_suggestions": [],
        "blocked_path": None,
    }
    return {"request_id": question.id, "request": request}

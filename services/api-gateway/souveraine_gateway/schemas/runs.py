"""Letta's runs: the query that lists them, and their JSON."""

from collections.abc import Sequence

from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.store.conversation.runs import Run, RunFilter, Status, end_of
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.common import AscendingPaging, Body, Json, date
from souveraine_gateway.schemas.messages import end_json, error_json, message_json


def shown_conversation_id(agent_id: str, conversation_id: str) -> str:
    return "default" if conversation_id == default_conversation_id(agent_id) else conversation_id


def run_json(run: Run) -> Json:
    callback = run.callback or {}
    return {
        "id": run.id,
        "agent_id": run.agent_id,
        "conversation_id": shown_conversation_id(run.agent_id, run.conversation_id),
        "status": run.status,
        "stop_reason": run.stop_reason,
        "background": bool(run.request.client_data.get("background")),
        "created_at": date(run.created_at),
        "completed_at": date(run.completed_at),
        "total_duration_ns": run.completed_at and int((run.completed_at - run.created_at) * 1e9),
        "metadata": {"error": error_json(run.id, run.stop_reason or "error", run.error)} if run.error else {},
        "callback_url": run.request.callback_url,
        "callback_sent_at": date(callback.get("sent_at")),
        "callback_status_code": callback.get("status_code"),
        "callback_error": callback.get("error"),
    }


def callback_json(run: Run, output: Sequence[Message]) -> Json:
    """Letta's payload, with the agent's id beside it."""
    shown, types = run_json(run), run.request.client_data.get("include_return_message_types")
    stop_reason, usage = end_json(run.id, end_of(run.stop_reason or "error", run.error, output))
    messages = [piece for message in output for piece in message_json(message, types)]
    result = {"messages": messages, "stop_reason": stop_reason, "usage": usage}
    head = {name: shown[name] for name in ("agent_id", "status", "completed_at")}
    return {"run_id": run.id, **head, "metadata": shown["metadata"] | {"result": result}}


class CancelBody(Body):
    run_ids: list[str] | None = None


class RunQuery(AscendingPaging):
    agent_id: str | None = None
    agent_ids: tuple[str, ...] = ()
    conversation_id: str | None = None
    statuses: tuple[Status, ...] = ()
    stop_reason: str | None = None
    active: bool = False
    background: bool | None = None

    def wanted(self) -> RunFilter:
        agent_ids = list(self.agent_ids) or None
        if self.agent_id is not None:
            agent_ids = [self.agent_id] if self.agent_id in (agent_ids or [self.agent_id]) else []
        conversation_id = self.conversation_id
        if conversation_id == "default" and self.agent_id:
            conversation_id = default_conversation_id(self.agent_id)
        return RunFilter(
            agent_ids, conversation_id, self.statuses, self.stop_reason, self.active, self.background
        )

from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.store.conversation.runs import Run
from souveraine_gateway.wire.common import Json, date
from souveraine_gateway.wire.messages import error_json


def shown_conversation_id(agent_id: str, conversation_id: str) -> str:
    return "default" if conversation_id == default_conversation_id(agent_id) else conversation_id


def run_json(run: Run) -> Json:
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
    }

"""Notices as JSON, and which of them each bandwidth gets."""

from souveraine.settings import Settings
from souveraine.settings.flags import Bandwidth
from souveraine.v1.events_pb2 import Notice
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.runs import shown_conversation_id

KINDS: dict[Bandwidth, tuple[str, ...]] = {
    "high": ("surfacing", "alert", "reflection", "synthesis"),
    "medium": ("surfacing", "alert"),
    "low": ("surfacing", "alert"),
    "minimal": (),
}

_BRIEF_CHARACTERS = 140


def allowed_bandwidth(settings: Settings, wanted: Bandwidth) -> Bandwidth:
    """`wanted`, unless the server has the surfacing extension off."""
    return wanted if "souveraine.surfacing" in settings.server.letta_compat.extensions else "minimal"


def notice_json(agent_id: str, notice: Notice, bandwidth: Bandwidth) -> Json | None:
    kind = notice.WhichOneof("kind")
    if kind not in KINDS[bandwidth] or (bandwidth == "low" and notice.surfacing.priority == "low"):
        return None
    body = getattr(notice, str(kind))
    fields = {field.name: getattr(body, field.name) for field in body.DESCRIPTOR.fields}
    if bandwidth == "low" and len(fields["content"]) > _BRIEF_CHARACTERS:
        fields["content"] = fields["content"][: _BRIEF_CHARACTERS - 1] + "…"
    return {
        "id": notice.id,
        "date": date(notice.created_at),
        "message_type": f"souveraine_{'archivist' if kind == 'synthesis' else kind}",
        "conversation_id": shown_conversation_id(agent_id, notice.conversation_id) or None,
        **fields,
    }


def mirror_json(surfacing: Json) -> Json:
    """A surfaced thought in a shape that stock Letta apps display."""
    uuid = surfacing["id"].removeprefix("notice-")
    return {
        "id": f"message-{uuid}",
        "date": surfacing["date"],
        "message_type": "reasoning_message",
        "otid": f"{uuid}-reasoning",
        "reasoning": surfacing["content"],
        "source": "non_reasoner_model",
        "souveraine": {key: surfacing[key] for key in ("id", "message_type", "source", "priority")},
    }


def compaction_json(notice: Notice) -> list[Json]:
    """Letta Code opens a line for the event and closes it at the summary, so neither comes alone."""
    uuid = notice.id.removeprefix("notice-")
    head = {"id": f"message-{uuid}", "date": date(notice.created_at)}
    event = {"event_type": "compaction", "event_data": {"pressure": notice.synthesis.pressure}}
    return [
        head | {"message_type": "event_message", "otid": f"{uuid}-event"} | event,
        head
        | {
            "message_type": "summary_message",
            "otid": f"{uuid}-summary",
            "summary": notice.synthesis.synthesis,
        },
    ]

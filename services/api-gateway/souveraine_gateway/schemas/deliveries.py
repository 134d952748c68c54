"""Rows of the outbox, as clients see them."""

from collections.abc import Collection

from souveraine.store.channels.outbox import Delivery, Status
from souveraine_gateway.schemas.common import Json, Paging, date


class DeliveryQuery(Paging):
    status: Status | None = None
    channel_id: str | None = None


def delivery_json(delivery: Delivery, quiet_channels: Collection[str]) -> Json:
    pending = delivery.status == "pending"
    is_held = delivery.channel_id in quiet_channels and not (delivery.urgent or delivery.parts_sent)
    return {
        "id": delivery.id,
        "channel_id": delivery.channel_id,
        "run_id": delivery.run_id,
        "kind": delivery.kind,
        "status": delivery.status,
        "held_by_quiet_hours": pending and is_held,
        "text": delivery.text or None,
        "parts_sent": delivery.parts_sent,
        "failures": delivery.failures,
        "last_error": delivery.last_error,
        "created_at": date(delivery.created_at),
        "attempted_at": date(delivery.attempted_at),
        "next_attempt_at": date(delivery.due_at) if pending and delivery.due_at else None,
    }

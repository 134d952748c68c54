"""A fact, as clients see it."""

from souveraine.domain.facts.lines import Fact, Status
from souveraine_gateway.schemas.common import Json, OrderedPaging, date


class FactQuery(OrderedPaging):
    status: Status | None = None


def fact_json(fact: Fact) -> Json:
    return {
        "id": fact.id,
        "text": fact.text,
        "status": fact.status,
        "path": fact.path,
        "importance": fact.record.importance,
        "stated_at": date(fact.record.stated_at or None),
        "message_ids": list(fact.record.sources),
        "outdated_since": fact.outdated_since,
    }

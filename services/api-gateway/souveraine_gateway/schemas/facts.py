"""A fact as clients see it, and the bodies and queries of the routes for facts."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from souveraine.domain.facts.lines import Fact, Status
from souveraine.domain.facts.operations import MAX_CHARACTERS
from souveraine_gateway.schemas.common import Body, Json, Name, OrderedPaging, date


class FactQuery(OrderedPaging):
    status: Status | Literal["current"] | None = None
    """`current` is `active` or `archived`."""
    pinned: bool | None = None
    search: Annotated[str, Field(max_length=MAX_CHARACTERS)] = ""
    """Only facts that hold all these words, whatever their case and accents."""
    order_by: Literal["file", "stated_at"] = "file"


class NewFact(Body):
    text: str
    pinned: bool = False


class FactUpdate(Body):
    text: str | None = None
    pinned: bool | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and self.pinned is None:
            raise ValueError("give text or pinned")
        return self


class ForgottenFacts(Body):
    """Both are as the answer to the forgetting gave them."""

    fact_ids: Annotated[list[Name], Field(max_length=10_000)]
    commits: dict[Literal["memory", "subconscious", "shared"], Name]


def fact_json(
    fact: Fact,
    conversations: Mapping[str, str],
    earlier: Sequence[Fact],
    successor: Fact | None,
    *,
    protected: bool,
) -> Json:
    """`conversations` has the conversation of each message that still exists."""

    def brief(each: Fact) -> Json:
        sources = each.record.sources
        return {
            "id": each.id,
            "text": each.text,
            "day": each.day,
            "stated_at": date(each.record.stated_at or None),
            "by_person": each.record.by_person,
            "client": each.record.client or None,
            "sources": [{"message_id": id_, "conversation_id": conversations.get(id_)} for id_ in sources],
            "outdated_since": each.outdated_since,
        }

    return brief(fact) | {
        "status": fact.status,
        "path": fact.path,
        "protected": protected,
        "importance": fact.record.importance,
        "pinned": fact.is_pinned,
        "message_ids": list(fact.record.sources),
        "replaces": list(map(brief, earlier)),
        "replaced_by": successor and brief(successor),
    }

"""The schema of Aster's review. Its limits steer a small model; an answer beyond them is still accepted."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, WithJsonSchema

from souveraine.domain.text import one_line

Priority = Literal["low", "medium", "high"]
LedgerName = Literal["assumptions", "patterns", "drift_log", "relationships", "infrastructure"]

_LONGEST_LINE = 600


Line = Annotated[
    str,
    AfterValidator(lambda text: one_line(text)[:_LONGEST_LINE]),
    WithJsonSchema({"type": "string", "maxLength": 240}),
]


class Fact(BaseModel):
    fact: Line
    file: Line = ""
    replaces: Line = ""


class Reminder(BaseModel):
    about: Line
    when: Line


class Alert(BaseModel):
    text: Line
    priority: Priority


class Observation(BaseModel):
    name: LedgerName
    entry: Line


class Review(BaseModel):
    # Nothing reads it. Once a small model has named the kind, it fills the lists as that kind's examples do.
    user_message: Literal["question", "greeting", "fact", "timer", "task"] = "greeting"
    facts: list[Fact]
    reminders: list[Reminder]
    promises: list[Line]
    alerts: list[Alert]
    ledger: list[Observation] = []
    read: Line = ""


@cache
def review_schema(exchanges: int) -> type[Review]:
    """`Review` with list sizes for this many exchanges and no more, since a small model fills them."""
    spare = {"promises": 1, "facts": 2, "reminders": 1, "alerts": 0, "ledger": 0}

    def bound(schema: dict[str, Any]) -> None:
        schema["required"].insert(0, "user_message")
        for name, more in spare.items():
            schema["properties"][name]["maxItems"] = exchanges + more

    class BoundedReview(Review):
        model_config = ConfigDict(json_schema_extra=bound)

    return BoundedReview

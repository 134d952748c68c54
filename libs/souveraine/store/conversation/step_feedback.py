"""What clients think of steps. It goes with the reply that the step is."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, Column, Connection, Table, Text, select

from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import belongs_to, metadata, required

step_feedback = Table(
    "step_feedback",
    metadata,
    belongs_to("messages", "message_id", primary_key=True),
    Column("rating", Text),
    required("tags", JSON),
)


@dataclass(frozen=True)
class Feedback:
    rating: str | None = None
    tags: Sequence[str] = ()


def of_replies(connection: Connection, reply_ids: Sequence[str]) -> dict[str, Feedback]:
    rows = connection.execute(select(step_feedback).where(step_feedback.c.message_id.in_(reply_ids)))
    given = {row.message_id: Feedback(row.rating, row.tags) for row in rows}
    return dict.fromkeys(reply_ids, Feedback()) | given


def save(connection: Connection, reply_id: str, feedback: Feedback) -> None:
    row = {"message_id": reply_id, "rating": feedback.rating, "tags": list(feedback.tags)}
    put_row(connection, step_feedback, row)

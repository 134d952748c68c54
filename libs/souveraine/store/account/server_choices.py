"""What operators chose for the whole server through the API. It wins over the settings."""

from typing import Any, Literal

from sqlalchemy import JSON, Column, Connection, Table, Text, bindparam, select

from souveraine.store.db.engine import put_row, upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import metadata, required

Subject = Literal["models", "caps", "constitution"]

server_choices = Table(
    "server_choices",
    metadata,
    Column("subject", Text, primary_key=True),
    required("chosen", JSON),
)

_CHOSEN = Prepared(select(server_choices.c.chosen).where(server_choices.c.subject == bindparam("subject")))


def get_choices(connection: Connection, subject: Subject) -> dict[str, Any]:
    return _CHOSEN.scalar(connection, {"subject": subject}) or {}


def lock_choices(connection: Connection, subject: Subject) -> dict[str, Any]:
    """Reads them, and keeps other writers out until the transaction ends."""
    empty: dict[str, Any] = {"subject": subject, "chosen": {}}
    connection.execute(upsert(connection, server_choices).on_conflict_do_nothing(), empty)
    query = select(server_choices.c.chosen).where(server_choices.c.subject == subject)
    return dict(connection.execute(query.with_for_update()).scalar_one())


def save_choices(connection: Connection, subject: Subject, chosen: dict[str, Any]) -> None:
    """A None is left out, so that the settings apply again."""
    kept = {name: value for name, value in chosen.items() if value is not None}
    put_row(connection, server_choices, {"subject": subject, "chosen": kept})

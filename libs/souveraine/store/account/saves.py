"""The changes that clients have named, so that none is made twice, and the paths that they hold meanwhile."""

from typing import Literal

from sqlalchemy import Boolean, Column, Connection, Double, Index, Table, Text, delete, select, update

from souveraine.store.db.engine import Now, upsert
from souveraine.store.db.schema import metadata, required

KEPT_SECONDS = 86_400
HOLD_SECONDS = 30

# Digests only, so that there is nothing here to forget or to delete with an agent.
saves = Table(
    "saves",
    metadata,
    Column("id", Text, primary_key=True),
    Column("held_path", Text),
    required("done", Boolean),
    required("began_at", Double),
    Index("saves_by_held_path", "held_path", unique=True),
    Index("saves_by_age", "began_at"),
)


def begin_save(connection: Connection, save_id: str, path: str | None) -> Literal["begun", "done", "busy"]:
    """Claims the id, and the path if one is given. It is busy while an unfinished save has either."""
    connection.execute(delete(saves).where(saves.c.began_at < Now() - KEPT_SECONDS))
    if path:
        # One that lies ahead was begun before the clock was set back.
        recent = saves.c.began_at.between(Now() - HOLD_SECONDS, Now() + HOLD_SECONDS)
        left = update(saves).where(saves.c.held_path == path, ~recent)
        connection.execute(left.values(held_path=None))
    row = upsert(connection, saves).values(id=save_id, held_path=path, done=False, began_at=Now())
    if connection.scalar(row.on_conflict_do_nothing().returning(saves.c.id)):
        return "begun"
    return "done" if connection.scalar(select(saves.c.done).where(saves.c.id == save_id)) else "busy"


def end_save(connection: Connection, save_id: str, *, done: bool) -> None:
    """Frees the path. A save that failed is dropped, so that it can be tried again."""
    statement = update(saves).values(done=True, held_path=None) if done else delete(saves)
    connection.execute(statement.where(saves.c.id == save_id))

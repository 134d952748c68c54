"""Copies every row of one store into another. Either may be SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, delete, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError

from souveraine.errors import Conflict, Unavailable
from souveraine.store.db.engine import APPLICATION_NAME, begin, is_pooled, is_sqlite
from souveraine.store.db.schema import tools, users
from souveraine.store.db.tables import all_tables

_BATCH_ROWS = 200
"""Few, since a message may hold images."""
_OTHER_SESSIONS = text(
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND application_name = :name AND pid <> pg_backend_pid()"
)


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A read transaction that sees the store as it is on entry, and blocks no writer."""
    with begin(engine, write=False) as connection:
        if not is_sqlite(connection):
            connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
            allow_pauses(connection)
        connection.execute(select(users.c.id).limit(1)).all()  # The first read fixes the view.
        yield connection


def allow_pauses(connection: Connection) -> None:
    """Lifts the idle limit meant for frozen workers, for a transaction that waits on another store."""
    if not is_sqlite(connection):
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))


def replace_rows(target: Connection, source: Connection) -> int:
    """Replaces the target's rows with the source's, and counts them. Both must have the newest schema."""
    allow_pauses(target)
    tables, count = all_tables(), 0
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        try:
            rows = source.execute(select(table).execution_options(yield_per=_BATCH_ROWS))
            for batch in rows.mappings().partitions():
                target.execute(insert(table), [dict(row) for row in batch])
                count += len(batch)
        except DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            raise Unavailable(f"cannot copy the table {table.name}: {reason}") from error
    if not is_sqlite(target):
        # Until autovacuum comes by, the planner would take the tables for empty.
        target.execute(text(f"ANALYZE {', '.join(table.name for table in tables)}"))
    return count


def holds_data(connection: Connection) -> bool:
    """Whether the store has more than a server writes at start: its own tools and the first user."""
    present = set(inspect(connection).get_table_names())
    queries = (
        select(1).select_from(table).where(*([tools.c.user_id.is_not(None)] if table is tools else []))
        for table in all_tables()
        if table.name in present and table is not users
    )
    return any(connection.scalar(query.limit(1)) for query in queries)


def require_unused(engine: Engine, what: str) -> None:
    """Refuses a store that a service has open, wherever that runs. Call it before any other use."""
    if is_sqlite(engine):
        used = _is_open_elsewhere(Path(engine.url.database or ""))
    else:
        with engine.connect() as connection:
            if is_pooled(connection):
                raise Conflict(
                    f"{what} is behind a pooler, which hides who else uses it: "
                    "stop the pooler, and give this command the address of PostgreSQL itself"
                )
            used = bool(connection.scalar(_OTHER_SESSIONS, {"name": APPLICATION_NAME}))
    if used:
        raise Conflict(f"{what} is in use: stop the gateway, the workers and bifrost first")


def _is_open_elsewhere(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        # In WAL mode every open connection holds a shared lock on the file.
        with closing(sqlite3.connect(file, timeout=1)) as database:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False

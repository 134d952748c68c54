"""Clears the bytes that deleted and changed rows leave in the database's files."""

import time
from contextlib import closing

from sqlalchemy import Engine

from souveraine.errors import Unavailable
from souveraine.store import translate_store_errors
from souveraine.store.db.engine import is_sqlite

_PATIENCE_SECONDS = 10
_PAUSE_SECONDS = 0.05


def wipe(engine: Engine) -> None:
    """Blocks until it is done.

    SQLite's `secure_delete` would miss what was freed before it was set, so the file is built anew. That goes
    through the WAL, which only a truncating checkpoint empties while other processes have it open.

    PostgreSQL's `VACUUM` frees the old rows without overwriting them. `VACUUM FULL` would lock every table
    against readers too, and still leave the WAL.
    """
    with translate_store_errors():
        if not is_sqlite(engine):
            with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM (SKIP_LOCKED)")
            return
        with closing(engine.raw_connection()) as raw:
            raw.execute("VACUUM")
            # SQLite waits for readers, but not for another process's checkpoint, which a VACUUM provokes.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable(
                        "a long read, such as a backup, keeps the store's log from being emptied"
                    )
                time.sleep(_PAUSE_SECONDS)

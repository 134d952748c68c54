"""Clears the bytes that deleted and changed rows leave in the database's files."""

from contextlib import closing

from sqlalchemy import Engine, PoolProxiedConnection
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from souveraine.errors import Unavailable
from souveraine.store import translate_store_errors
from souveraine.store.db.engine import is_sqlite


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
            _empty_log(raw)


# SQLite waits for readers, but not for another process's checkpoint, which a VACUUM provokes.
@retry(
    retry=retry_if_exception_type(Unavailable), stop=stop_after_delay(10), wait=wait_fixed(0.05), reraise=True
)
def _empty_log(raw: PoolProxiedConnection) -> None:
    if raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise Unavailable("a long read, such as a backup, keeps the store's log from being emptied")

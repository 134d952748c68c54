"""The SQL store, with a folder for each subject. `turns` and `transcripts` span several.

Its modules hold plain functions of a connection, and `Store` runs one as a transaction: `await
store.read(agents.get_agent, agent_id)`.
"""

import asyncio
import functools
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DatabaseError, InterfaceError, OperationalError

from souveraine.errors import Damaged, Unavailable
from souveraine.runtime.data_format import require_usable
from souveraine.settings import Settings
from souveraine.store.db.engine import KeptConnections, begin, create_store_engine, is_sqlite
from souveraine.store.db.lost_store import require_store_file, require_store_rows
from souveraine.store.db.migrate import migrate

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[Connection, P], T]
_ENDED_AS_IDLE = "25P03"
"""PostgreSQL ended a transaction whose process was frozen or cut off."""
_LONGEST_REST_SECONDS = 0.15
"""SQLite's busy handler tries at least every 0.1 s."""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_POSTGRESQL_DAMAGE = ("XX001", "XX002")


class Store:
    """Runs functions of a connection, each as one transaction. The `_now` methods block the caller."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._kept = KeptConnections(engine)
        self._begin = self._kept.begin if is_sqlite(engine) else functools.partial(begin, engine)
        # SQLite takes one writer at a time, and a queue here is quicker than its sleeping busy handler.
        self._writers = ThreadPoolExecutor(1 if is_sqlite(engine) else 4, "store-write")
        self._readers = ThreadPoolExecutor(2, "store-read")

    async def read(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        job = functools.partial(self.read_now, work, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, job)

    async def read_small(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As `read`, for a few rows. SQLite never makes a reader wait, so there it skips the thread."""
        if is_sqlite(self.engine):
            return self.read_now(work, *args, **kwargs)
        return await self.read(work, *args, **kwargs)

    async def write(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        job = functools.partial(self.write_now, work, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._writers, job)

    async def write_bulk(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As `write`, for one of many in a row. It then rests for as long as it took.

        SQLite has no queue for its lock, so without the rest no other process would get a turn.
        """
        began = time.monotonic()
        result = await self.write(work, *args, **kwargs)
        await asyncio.sleep(min(time.monotonic() - began, _LONGEST_REST_SECONDS))
        return result

    def read_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with translate_store_errors(), self._begin(write=False) as connection:
            return work(connection, *args, **kwargs)

    def write_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with translate_store_errors(), self._begin(write=True) as connection:
            return work(connection, *args, **kwargs)

    def disconnect(self) -> None:
        """Closes the idle connections. The next transaction opens a new one."""
        self._kept.close()
        self.engine.dispose()

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self.disconnect()


@contextmanager
def translate_store_errors() -> Iterator[None]:
    """Turns the database's failures into `Unavailable` or `Damaged`."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Unavailable(f"the store failed: {error}") from error
    except (OperationalError, InterfaceError) as error:
        raise Unavailable(f"the store failed: {str(error.orig).splitlines()[0]}") from error
    except (sqlite3.DatabaseError, DatabaseError) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlstate", "") == _ENDED_AS_IDLE:
            raise Unavailable(f"the store failed: {str(cause).splitlines()[0]}") from error
        is_damage = getattr(cause, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
        if not is_damage and getattr(cause, "sqlstate", "") not in _POSTGRESQL_DAMAGE:
            raise
        raise Damaged(f"the store is damaged ({str(cause).splitlines()[0]}): restore a backup") from error


@contextmanager
def open_store(settings: Settings, *, to_fill: bool = False) -> Iterator[Store]:
    """Opens and migrates the store. With `to_fill`, for the target of a copy, an empty one is accepted."""
    require_usable(settings.data_dir)
    if not to_fill:
        require_store_file(settings)
    store = Store(create_store_engine(settings))
    try:
        if not to_fill:
            store.read_now(require_store_rows, settings.data_dir)
        with translate_store_errors():
            migrate(store.engine)
        yield store
    finally:
        store.close()

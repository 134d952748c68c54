"""Connects to the database, and hides the differences between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.sql.expression import FunctionElement
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from souveraine.errors import Invalid, Unavailable
from souveraine.settings import Settings

APPLICATION_NAME = "souveraine"
_BUSY_SECONDS = 30
_MOST_KEPT = 4
# A transaction that reads first and writes later cannot wait for the lock; it just fails.
_SQLITE_BEGIN = {True: "BEGIN IMMEDIATE", False: "BEGIN"}
# A frozen worker must not hold an agent's row for ever.
_IDLE_LIMIT = "idle_in_transaction_session_timeout = '15s'"


def _url(settings: Settings) -> URL:
    if not settings.store.url:
        return URL.create("sqlite", database=str(settings.data_dir / "server" / "database.sqlite3"))
    try:
        return make_url(settings.store.url.get_secret_value())
    except (ArgumentError, ValueError):
        raise Invalid("store.url must look like postgresql://USER:PASSWORD@HOST:PORT/NAME") from None


def sqlite_file(settings: Settings) -> Path | None:
    url = _url(settings)
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def with_store_at(settings: Settings, file: Path) -> Settings:
    url = URL.create("sqlite", database=str(file)).render_as_string()
    return settings.model_copy(update={"store": settings.store.model_copy(update={"url": SecretStr(url)})})


def create_store_engine(settings: Settings) -> Engine:
    url = _url(settings)
    if url.get_backend_name() != "sqlite":
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=6,
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={"connect_timeout": 10, "application_name": APPLICATION_NAME},
        )
        event.listen(engine, "connect", _prepare_postgresql, insert=True)
        return engine
    path = Path(url.database or "")
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise Unavailable(f"cannot make {path.parent}: {error.strerror}") from error
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _BUSY_SECONDS})
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_postgresql(connection: Any, entry: ConnectionPoolEntry) -> None:
    """Sets up a connection. Behind a pooler such as PgBouncer, no state can be kept in its session."""
    # A pooler greets its clients with a process id of its own making.
    pooled = connection.execute("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid
    entry.info["pooled"] = pooled
    if pooled:
        connection.prepare_threshold = None
    else:
        connection.execute(f"SET {_IDLE_LIMIT}")
    connection.commit()


def is_pooled(connection: Connection) -> bool:
    return bool(connection.info.get("pooled"))


# Switching a new file to WAL ignores the busy timeout, and several processes open it at once.
@retry(
    retry=retry_if_exception_type(sqlite3.OperationalError),
    stop=stop_after_delay(5),
    wait=wait_random(0.01, 0.05),
    reraise=True,
)
def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `begin` says what kind of transaction it wants.
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
    # SQLite's own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def is_sqlite(engine: Engine | Connection) -> bool:
    return engine.dialect.name == "sqlite"


@contextmanager
def begin(engine: Engine, *, write: bool) -> Iterator[Connection]:
    with engine.begin() as connection:
        if is_sqlite(engine):
            connection.connection.execute(_SQLITE_BEGIN[write])
        elif is_pooled(connection):
            connection.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT}")
        yield connection


class KeptConnections:
    """Runs transactions as `begin` does, on SQLite connections that stay out of the pool in between.

    Taking one from the pool and giving it back costs more than most transactions. And the pool goes round
    them all, where the one that was used last has its statements and pages at hand.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._idle: list[Connection] = []

    @contextmanager
    def begin(self, *, write: bool) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            with connection.begin():
                connection.connection.execute(_SQLITE_BEGIN[write])
                yield connection
        except BaseException:
            connection.close()
            raise
        if len(self._idle) < _MOST_KEPT:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def upsert(connection: Connection, table: Table) -> sqlite.Insert:
    """An insert with the `on_conflict_` methods, which both dialects spell alike."""
    if is_sqlite(connection):
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def put_row(connection: Connection, table: Table, row: Mapping[str, Any]) -> None:
    """Inserts the row, or updates the one that has its primary key."""
    statement = upsert(connection, table).values(dict(row))
    key = [column.name for column in table.primary_key]
    changes = {name: statement.excluded[name] for name in row if name not in key}
    connection.execute(statement.on_conflict_do_update(index_elements=key, set_=changes))


class Now(FunctionElement[float]):
    """Seconds since the epoch on the database's clock, the one clock that all workers share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"

"""`Prepared`: a faster way to run the statements of every turn. All others use `connection.execute`.

On SQLite, SQLAlchemy's execution costs more than these statements do, so they are compiled once and handed to
the driver. On PostgreSQL the round trip outweighs that, and they run as any other statement does.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.sql.compiler import SQLCompiler

from souveraine.store.db.engine import is_sqlite

Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete
Values = Mapping[str, Any]
_Converters = list[tuple[int, Callable[[Any], Any]]]


class Prepared:
    """A statement that gives named tuples. Columns' Python defaults and expanding `IN`s are unsupported."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _ForSqlite] = {}
        """The compiled forms, by the names of the values, which choose the columns that are written."""

    def stream(self, connection: Connection, values: Values) -> Generator[Any, None, None]:
        """Yields rows one at a time, as plain tuples. A caller that stops early must close the generator."""
        if not is_sqlite(connection):
            with connection.execute(self._statement, values, execution_options={"yield_per": 256}) as rows:
                yield from rows
            return
        compiled = self._for_sqlite(connection, values)
        with closing(compiled.execute(connection, values)) as cursor:
            yield from map(compiled.row, cursor) if compiled.decodes else cursor

    def all(self, connection: Connection, values: Values) -> Sequence[Any]:
        if not is_sqlite(connection):
            return connection.execute(self._statement, values).all()
        compiled = self._for_sqlite(connection, values)
        return list(map(compiled.row, compiled.execute(connection, values)))

    def first(self, connection: Connection, values: Values) -> Any:
        return next(iter(self.all(connection, values)), None)

    def scalar(self, connection: Connection, values: Values) -> Any:
        return (self.first(connection, values) or (None,))[0]

    def run(self, connection: Connection, values: Values) -> int:
        """Runs a write, and returns how many rows it changed."""
        if not is_sqlite(connection):
            return connection.execute(self._statement, values).rowcount
        return self._for_sqlite(connection, values).execute(connection, values).rowcount

    def run_each(self, connection: Connection, rows: Sequence[Values]) -> None:
        if is_sqlite(connection):
            for values in rows:
                self.run(connection, values)
        elif rows:
            connection.execute(self._statement, rows)

    def _for_sqlite(self, connection: Connection, values: Values) -> "_ForSqlite":
        if (names := tuple(values)) not in self._compiled:
            self._compiled[names] = _ForSqlite(self._statement, connection.dialect, names)
        return self._compiled[names]


class _ForSqlite:
    def __init__(self, statement: Statement, dialect: Dialect, names: Sequence[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert isinstance(compiled, SQLCompiler) and not compiled.prefetch
        binds = [compiled.binds[name] for name in compiled.positiontup or ()]
        columns = statement.exported_columns
        self._sql = compiled.string
        self._names = compiled.positiontup or []
        self._literals = {n: b.value for n, b in zip(self._names, binds, strict=True) if not b.required}
        self._encoders = _numbered([b.type.dialect_impl(dialect).bind_processor(dialect) for b in binds])
        self._decoders = _numbered(
            [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]
        )
        self.decodes = bool(self._decoders)
        self._row_type: Any = namedtuple("Row", map(str, columns.keys()), rename=True)  # type: ignore[misc]

    def execute(self, connection: Connection, values: Values) -> sqlite3.Cursor:
        ordered = list(map({**self._literals, **values}.__getitem__, self._names))
        for index, encode in self._encoders:
            ordered[index] = encode(ordered[index])
        driver: Any = connection.connection.driver_connection
        try:
            cursor: sqlite3.Cursor = driver.execute(self._sql, ordered)
        except sqlite3.IntegrityError as error:
            raise IntegrityError(self._sql, None, error) from error
        return cursor

    def row(self, stored: Sequence[Any]) -> Any:
        if self._decoders:
            stored = list(stored)
            for index, decode in self._decoders:
                stored[index] = decode(stored[index])
        return tuple.__new__(self._row_type, stored)


def _numbered(converters: Sequence[Callable[[Any], Any] | None]) -> _Converters:
    return [(index, convert) for index, convert in enumerate(converters) if convert]

"""Checks the whole store, to find damage before a request does."""

from sqlalchemy import Connection, inspect, text

from souveraine.errors import Damaged
from souveraine.store.db.engine import is_sqlite
from souveraine.store.db.migrate import is_current
from souveraine.store.db.tables import all_tables


def check_integrity(connection: Connection) -> None:
    present = inspect(connection).get_table_names()
    if is_sqlite(connection):
        verdict: str = connection.execute(text("PRAGMA integrity_check(1)")).scalar_one()
        if verdict != "ok":
            raise Damaged(f"the store is damaged ({verdict.splitlines()[-1]})")
    else:
        for name in map(connection.dialect.identifier_preparer.quote, present):
            # As text, so that values which are stored out of line are read too.
            connection.execute(text(f"SELECT sum(length(CAST(t AS text))) FROM {name} AS t"))
    if is_current(connection) and (lost := [t.name for t in all_tables() if t.name not in present]):
        raise Damaged(f"the store is damaged (it lacks the table {', '.join(lost)})")

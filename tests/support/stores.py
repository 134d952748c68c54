"""Which database a stack runs on, and SQL for looking into either."""

import functools
import itertools
import os
import re
import sqlite3
from contextlib import closing

STORES = ("sqlite", "postgresql")


def chosen_store():
    """SOUVERAINE_TEST_STORE=postgresql puts every stack there that does not ask for SQLite."""
    name = os.environ.get("SOUVERAINE_TEST_STORE") or "sqlite"
    if name not in STORES:
        raise ValueError(f"SOUVERAINE_TEST_STORE must be one of {', '.join(STORES)}, not {name!r}")
    return name


@functools.cache
def database_for(data_dir):
    """The URL of a PostgreSQL database that is this folder's alone, as a SQLite file would be."""
    from tests.support.postgres import shared_postgres

    return shared_postgres().new_database()


def run_sql(url, statement, values):
    """One statement with `?` or `?1` for its values. JSON comes back as text from both databases."""
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)) as database, database:
            return database.execute(statement, values).fetchall()
    import psycopg
    from psycopg.types.string import TextLoader

    places = itertools.count(1)
    numbered = re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(places)}", statement)
    with psycopg.connect(url, cursor_factory=psycopg.RawCursor) as database:
        database.adapters.register_loader("json", TextLoader)
        cursor = database.execute(numbered, values)
        return cursor.fetchall() if cursor.description else []

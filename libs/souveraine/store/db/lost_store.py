"""Detects a lost store. If it passed for a new one, the server would be empty and open to anyone."""

from pathlib import Path

from sqlalchemy import Connection, inspect, select

from souveraine.errors import Conflict
from souveraine.settings import Settings
from souveraine.store.db.engine import sqlite_file
from souveraine.store.db.schema import agents, tombstones


class StoreLost(Conflict):
    def __init__(self, what: str, where: object) -> None:
        super().__init__(
            f"{what}, but {where} holds agents' memory. Put the database back or correct store.url; "
            "or restore a backup with `souveraine restore FILE --overwrite`; "
            "or, to begin anew, move memfs's folders agents, subconscious-agents and users elsewhere"
        )


def require_store_file(settings: Settings) -> None:
    """Checks SQLite's file. Call it before connecting, which makes the file and deletes its journal."""
    file = sqlite_file(settings)
    if file and _holds(settings.data_dir, "agents", "users") and not (file.exists() and file.stat().st_size):
        raise StoreLost(f"the store {file} is {'empty' if file.exists() else 'missing'}", settings.data_dir)


def require_store_rows(connection: Connection, data_dir: Path) -> None:
    """Checks the rows. Call it before migrating, so that an empty database stays fit for `pg_restore`."""
    if not _holds(data_dir, "agents", "users"):
        return
    has_tables = inspect(connection).has_table(agents.name)
    if not has_tables or (_holds(data_dir, "agents") and not has_had_agents(connection)):
        raise StoreLost("the store is empty", data_dir)


def has_had_agents(connection: Connection) -> bool:
    """Whether there has ever been an agent. Its row is made before its folder, and leaves a tombstone."""
    return any(connection.scalar(select(table.c.id).limit(1)) for table in (agents, tombstones))


def _holds(data_dir: Path, *folders: str) -> bool:
    return any(next((data_dir / name).glob("*/memory.git"), None) for name in folders)

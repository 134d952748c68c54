"""Brings the schema up to date. Safe when several processes start at once."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from souveraine.errors import Invalid
from souveraine.store.db.engine import begin, is_sqlite

MIGRATIONS = Path(__file__).parent / "migrations"
_ADVISORY_LOCK = 0x534F5556


def migrate(engine: Engine) -> None:
    with begin(engine, write=False) as connection:
        if is_current(connection):
            return
    with begin(engine, write=True) as connection:
        if not is_sqlite(connection):
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        if not is_current(connection):
            upgrade(connection)


def upgrade(connection: Connection) -> None:
    """Runs the migrations that the database lacks, in the caller's transaction."""
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(alembic, "head")


def is_current(connection: Connection) -> bool:
    # A migration's file name starts with its revision, which spares an ordinary start the import of Alembic.
    newest = max(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    if not inspect(connection).has_table("alembic_version"):
        return False
    current: str = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
    if current > newest:
        raise Invalid(
            f"the store has schema {current}, newer than this version's {newest}: upgrade Souveraine"
        )
    return current == newest

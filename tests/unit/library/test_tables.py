import importlib
from pathlib import Path
from unittest import mock

from sqlalchemy import create_engine, inspect

from souveraine import store
from souveraine.store.db.migrate import migrate
from souveraine.store.db.tables import all_tables


def test_all_tables_are_those_of_a_migrated_database(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path / 'store.sqlite3'}")
    migrate(engine)
    migrated = set(inspect(engine).get_table_names()) - {"alembic_version"}
    engine.dispose()
    assert {table.name for table in all_tables()} == migrated


def test_all_tables_loads_every_module_that_declares_a_table():
    """Other tests' imports fill the metadata, which would hide a module that `all_tables` passes over."""
    folder = Path(store.__file__).parent
    declaring = {
        ".".join(file.relative_to(folder.parents[1]).with_suffix("").parts)
        for file in folder.rglob("*.py")
        if "= Table(" in file.read_text()
    }
    with mock.patch("importlib.import_module", wraps=importlib.import_module) as load:
        all_tables()
    assert len(declaring) > 10
    assert declaring <= {call.args[0] for call in load.call_args_list}

import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import souveraine.store
from souveraine.errors import Invalid
from souveraine.settings import load_settings
from souveraine.store import open_store
from souveraine.store.schema import metadata


def test_the_migrations_make_the_tables_that_the_code_uses(tmp_path):
    for module in pkgutil.iter_modules(souveraine.store.__path__, "souveraine.store."):
        importlib.import_module(module.name)

    def differences(_):
        with open_store(load_settings(tmp_path)) as store:
            return store.read_now(
                lambda connection: compare_metadata(MigrationContext.configure(connection), metadata)
            )

    with ThreadPoolExecutor(3) as starting_at_once:
        assert list(starting_at_once.map(differences, range(3))) == [[], [], []]


def test_a_newer_store_is_refused(tmp_path):
    with open_store(load_settings(tmp_path)) as store:
        store.write_now(
            lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        )
    with pytest.raises(Invalid, match="newer"), open_store(load_settings(tmp_path)):
        pass

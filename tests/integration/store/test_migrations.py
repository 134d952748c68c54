from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from souveraine.errors import Invalid
from souveraine.store import open_store
from souveraine.store.db.schema import metadata
from souveraine.store.db.tables import all_tables
from tests.support.stack import Stack


@pytest.fixture
def settings(tmp_path):
    return Stack(tmp_path).settings()


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_make_the_tables_that_the_code_uses(settings):
    assert all_tables()
    with open_store(settings) as store:
        found = store.read_now(lambda link: compare_metadata(MigrationContext.configure(link), metadata))
    assert found == []


def test_several_may_start_on_an_empty_store_at_once(settings):
    def revisions(_):
        with open_store(settings) as store:
            return store.read_now(lambda link: link.scalar(text("SELECT count(*) FROM alembic_version")))

    with ThreadPoolExecutor(3) as starting_at_once:
        assert list(starting_at_once.map(revisions, range(3))) == [1, 1, 1]


def test_a_newer_store_is_refused(settings):
    with open_store(settings) as store:
        store.write_now(lambda link: link.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(Invalid, match="newer"), open_store(settings):
        pass

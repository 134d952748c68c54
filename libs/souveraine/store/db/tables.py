"""Every table of the store, whichever module declares it."""

import importlib
from pathlib import Path

from sqlalchemy import Table

from souveraine.store.db.schema import metadata


def all_tables() -> list[Table]:
    """All tables, parents first. It imports the whole store, since a table is known only once declared."""
    store = Path(__file__).parents[1]
    for file in store.rglob("[!_]*.py"):
        if "migrations" not in (parts := file.relative_to(store).with_suffix("").parts):
            importlib.import_module(".".join(("souveraine.store", *parts)))
    return metadata.sorted_tables

"""Every table of the store, whichever module declares it."""

import importlib
import pkgutil
from pathlib import Path

from sqlalchemy import Table

from souveraine.store.db.schema import metadata


def all_tables() -> list[Table]:
    """Parents first. A table is known only once the module that declares it is loaded."""
    for subject in Path(__file__).parents[1].glob("*/__init__.py"):
        for module in pkgutil.iter_modules([subject.parent], f"souveraine.store.{subject.parent.name}."):
            importlib.import_module(module.name)
    return metadata.sorted_tables

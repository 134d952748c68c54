"""Checks the disk and the store."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection

from souveraine.errors import SouveraineError
from souveraine.runtime import disk_space
from souveraine.runtime.data_format import require_usable
from souveraine.settings import Settings
from souveraine.store import Store, open_store
from souveraine.store.admin.integrity import check_integrity
from souveraine.store.db.engine import create_store_engine, sqlite_file
from souveraine.store.db.lost_store import require_store_file, require_store_rows
from souveraine_cli.doctor.finding import Finding, run_check

T = TypeVar("T")

_LOW_BYTES = 1_000_000_000


def disk_finding(name: str, free_bytes: int, write_problem: str) -> Finding:
    if write_problem:
        remedy = "Free some space, or let the server's user write there."
        return Finding(name, "failed", f"cannot be written: {write_problem}", remedy)
    if free_bytes < _LOW_BYTES:
        remedy = "Free some space: on a full disk every message is refused."
        return Finding(name, "warning", f"{free_bytes / 1e6:.0f} MB free", remedy)
    return Finding(name, "ok", f"{free_bytes / 1e9:.1f} GB free")


def check_disk(data_dir: Path) -> Finding:
    """Checks the data folder, or before the first start its nearest existing parent."""
    folder = next(filter(Path.exists, (data_dir, *data_dir.absolute().parents)))
    return disk_finding("disk", disk_space.free_bytes(folder), disk_space.write_problem(folder))


async def read_if_possible(settings: Settings, query: Callable[[Connection], T]) -> T | None:
    """Runs a query, or returns None if the store is missing or broken, which `check_store` reports."""
    if (file := sqlite_file(settings)) and not file.exists():
        return None
    with suppress(SouveraineError), open_store(settings) as store:
        return await store.read(query)
    return None


async def check_store(settings: Settings) -> Finding:
    def check() -> str:
        require_usable(settings.data_dir)
        require_store_file(settings)
        file = sqlite_file(settings)
        if file and not file.exists():
            return "SQLite, to be made at the first start"
        with closing(Store(create_store_engine(settings))) as store:
            store.read_now(check_integrity)
            store.read_now(require_store_rows, settings.data_dir)
        return f"SQLite, in {file}" if file else "PostgreSQL"

    remedy = "Check store.url and that its server runs. Restore a backup if the store is damaged."
    return await run_check("store", asyncio.to_thread(check), remedy)

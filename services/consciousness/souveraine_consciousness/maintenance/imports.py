"""Ends the imports whose gateway died while it read them, and drops what failed imports had stored."""

from souveraine.core.backend import Backend
from souveraine.store.imports import jobs


async def drop_failed_imports(backend: Backend) -> None:
    store = backend.store
    if await store.read(jobs.cut_off):
        await store.write(jobs.fail_cut_off)
    for import_id in await store.read(jobs.failed_with_items):
        while await store.write_bulk(jobs.drop_some_items, import_id):
            pass

"""Takes what is being forgotten out of the items that an import has yet to add."""

import asyncio

from souveraine.core.backend import Backend
from souveraine.domain.scrubber import Scrubber
from souveraine.store.imports import jobs


async def clean_imports(backend: Backend, agent_id: str, scrubber: Scrubber) -> None:
    store = backend.store
    for import_id in await store.read(jobs.with_items, agent_id):
        number = -1
        while items := await store.read(jobs.next_items, import_id, number):
            for number, item in items:
                if (cleaned := await asyncio.to_thread(jobs.without_forgotten, item, scrubber)) != item:
                    await store.write(jobs.replace_item, import_id, number, cleaned)

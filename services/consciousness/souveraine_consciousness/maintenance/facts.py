"""Starts the `facts` pass for agents that an earlier release stored, so that it moves their `facts` block."""

import contextlib

from souveraine.core.backend import Backend
from souveraine.errors import NotFound
from souveraine.store.background import fact_jobs


async def queue_first_tidy_ups(backend: Backend) -> None:
    for agent_id in await backend.store.read(fact_jobs.never_tidied):
        with contextlib.suppress(NotFound):
            await backend.store.write(fact_jobs.queue_tidy_up, agent_id)

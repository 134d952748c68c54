"""Wipes what erased rows and frames leave in the files of the store and the bus."""

import asyncio
import re
import time

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.forgetting.files import clean_logs
from souveraine.core.forgetting.hold import GRACE_SECONDS, POLL_SECONDS
from souveraine.store.agent import agents, forgettings
from souveraine.store.forgetting import free_space, live_work

PATIENCE_SECONDS = 60
"""How long the sweep waits for a moment at which no client follows a run."""
_REST_FACTOR = 9
_ID = re.compile(r"(?:agent|run)-[\w-]+")


async def erase_deleted_agent(backend: Backend, agent_id: str) -> None:
    """Removes the rows of an agent that memfs has deleted, and has the sweep wipe what they leave."""

    def remove(connection: Connection) -> None:
        agents.remove_agent(connection, agent_id)
        forgettings.request_wipe(connection)

    ids = {agent_id, *await backend.store.read(live_work.run_ids, agent_id)}
    await asyncio.to_thread(clean_logs, backend.settings, lambda line: not ids.isdisjoint(_ID.findall(line)))
    await backend.store.write(remove)


async def wipe_now(backend: Backend) -> float:
    """Returns for how many seconds it kept the store busy.

    Turns that are under way get a moment to end, since their streams could not be resumed token by token.
    """
    store, deadline = backend.store, time.monotonic() + GRACE_SECONDS
    requests = await store.read(forgettings.wipe_requests)
    while time.monotonic() < deadline and await store.read(live_work.has_recent_runs, 0):  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    await backend.bus.erase_frames()
    began = time.monotonic()
    await asyncio.to_thread(free_space.wipe, store.engine)
    await store.write(forgettings.remove_wipe_requests, requests)
    return time.monotonic() - began


async def wipe_if_due(backend: Backend) -> None:
    """The sweep, for deleted agents and for erases that were cut off."""
    if (overdue := await backend.store.read_small(forgettings.wipe_overdue_by)) is None:
        return
    if overdue < PATIENCE_SECONDS and await backend.store.read(live_work.has_recent_runs, GRACE_SECONDS):
        return
    # SQLite takes no write meanwhile, so many deletions must not keep it at this.
    await asyncio.sleep(_REST_FACTOR * await wipe_now(backend))

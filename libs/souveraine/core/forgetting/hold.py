"""Keeps an agent's turns and passes away while something is forgotten, so that none writes it back."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from functools import partial

from souveraine.core.backend import Backend
from souveraine.errors import SouveraineError
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.store.agent import forgettings
from souveraine.store.agent.forgettings import Forgetting
from souveraine.store.forgetting import live_work

GRACE_SECONDS = 5
"""How long a turn that is under way may take to end by itself."""
POLL_SECONDS = 0.05


async def begin(backend: Backend, agent_id: str, sealed: str, spared_pass: str) -> Forgetting:
    """Records the forgetting, once no other holds the agent."""
    seconds = backend.settings.consciousness.lease_seconds
    while True:
        if begun := await backend.store.write(forgettings.begin, agent_id, sealed, spared_pass, seconds):
            return begun
        await asyncio.sleep(4 * POLL_SECONDS)


@contextlib.asynccontextmanager
async def holding(backend: Backend, forgetting: Forgetting) -> AsyncIterator[None]:
    """Renews the lease during the block, and lets the agent's turns go on after it."""
    store, seconds = backend.store, backend.settings.consciousness.lease_seconds
    try:
        async with TaskSet() as tasks:
            renew = partial(store.write, forgettings.extend_lease, forgetting, seconds)
            tasks.start(run_periodically(seconds / 5, renew))
            yield
    finally:
        with contextlib.suppress(SouveraineError):
            await store.write(forgettings.extend_lease, forgetting, 0)
            for run_id in await store.read(live_work.active_runs, forgetting.agent_id):
                await backend.bus.request_run(run_id)


async def stop_work(backend: Backend, agent_id: str, spared_run: str, spared_pass: str) -> list[str]:
    """Returns when no other turn or pass works on the agent, with the ids of the runs that must begin again.

    A pass's worker sees the hold when it next renews its lease, and lets go.
    """
    store, deadline = backend.store, time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        if not await store.read(live_work.held_runs, agent_id, spared_run):
            break
        await asyncio.sleep(POLL_SECONDS)
    taken = await store.write(live_work.take_runs_away, agent_id, spared_run)
    await asyncio.gather(*map(backend.bus.stop_run, taken))
    while await store.read(live_work.has_working_pass, agent_id, spared_pass):  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    await store.write(live_work.fence_passes, agent_id, spared_pass)
    return taken

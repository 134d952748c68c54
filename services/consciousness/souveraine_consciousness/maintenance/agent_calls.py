"""Takes the calls between agents further: ends the abandoned, starts the queued and clears the finished."""

import time

from souveraine.core.agent_calls.delivery import deliver, finish
from souveraine.core.backend import Backend
from souveraine.core.run_lifecycle import cancel_abandoned_calls
from souveraine.store.conversation import agent_calls

_KEPT_SECONDS = 86_400
"""A person may retry a failed run of the chain, which then goes on within the same limits."""


async def advance_agent_calls(backend: Backend) -> None:
    if not (calls := await backend.store.read_small(agent_calls.open_calls)):
        return
    await cancel_abandoned_calls(backend)
    for call in calls:
        if call.is_queued:
            await deliver(backend, call, alert=not call.origin.awaited)
        elif await backend.store.read_small(agent_calls.has_ended, call):
            await finish(backend, call)


async def prune_agent_calls(backend: Backend) -> None:
    if chain_ids := await backend.store.read(agent_calls.finished_chains, time.time() - _KEPT_SECONDS):
        await backend.store.write(agent_calls.delete_chains, chain_ids)

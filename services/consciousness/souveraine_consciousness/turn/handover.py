"""Sends a run to the turn worker that holds its agent's MCP sessions."""

import contextlib
from collections.abc import Callable

import nats.errors
from nats.aio.msg import Msg
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.runtime.bus import Bus
from souveraine.store import turns
from souveraine.store.agent import mcp_sessions
from souveraine.store.turns import ClaimedRun
from souveraine.v1.events_pb2 import RunRequested

_SUBJECT = "souveraine.handover."
_ANSWER_SECONDS = 5


class _HeldElsewhere(Exception):
    """Undoes a claim, which is what shows the agent's tools at no cost to other agents' turns."""


async def claim_or_hand_over(backend: Backend, event: RunRequested, seconds: float) -> ClaimedRun | None:
    """Claims the run, unless a worker with the sessions takes it. One that is full or gone does not."""

    def claim_unless_held(connection: Connection) -> ClaimedRun | None:
        claim = turns.claim_run(connection, event.run_id, seconds)
        if claim and any(tool.kind == "mcp" for tool in claim.tools):
            holders = mcp_sessions.workers_of(connection, agent_id=claim.agent.id)
            if holders and backend.bus.process_id not in holders:
                raise _HeldElsewhere(*holders)
        return claim

    try:
        return await backend.store.write(claim_unless_held)
    except _HeldElsewhere as held:
        for worker_id in held.args:
            with contextlib.suppress(nats.errors.Error):
                answer = await backend.bus.request(
                    _SUBJECT + worker_id, event.SerializeToString(), _ANSWER_SECONDS
                )
                if answer.data:
                    return None
    return await backend.store.write(turns.claim_run, event.run_id, seconds)


async def on_handover(bus: Bus, take: Callable[[RunRequested], bool]) -> None:
    async def answer(message: Msg) -> None:
        await message.respond(b"taken" if take(RunRequested.FromString(message.data)) else b"")

    await bus.on_request(_SUBJECT + bus.process_id, answer)

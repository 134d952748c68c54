"""Cancelling is a change in the store, so it works with no worker alive."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.backend import Backend
from souveraine.enforcement.replies import deny_waiting_calls
from souveraine.store import conversations, runs, turns
from souveraine.store.conversations import Conversation
from souveraine.store.runs import Run
from souveraine.v1.events_pb2 import Delta
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.context import Visit
from souveraine_gateway.streaming.narrator import reply_so_far

_ALREADY_ENDED = "already ended"


async def cancel(visit: Visit, active: Sequence[Run], waiting: Sequence[Conversation]) -> dict[str, str]:
    """Ends the runs and denies the waiting calls. Returns each run's outcome."""
    backend = visit.gateway
    outcomes = {run.id: await _cancel_run(backend, run) for run in active}
    for run in active:
        # It may have ended just now, with calls that wait.
        if outcomes[run.id] == _ALREADY_ENDED:
            waiting = [
                *waiting,
                await backend.store.read(conversations.get_conversation, run.conversation_id),
            ]
    for conversation in waiting:
        if denied := await backend.store.write(
            deny_waiting_calls, backend.settings, conversation, "the user cancelled it", visit.caller
        ):
            run_id, passes = denied
            outcomes[run_id] = "cancelled"
            await backend.bus.wake(conversation.agent_id, passes)
    return outcomes


async def cancel_conversation(visit: Visit, conversation: Conversation) -> dict[str, str]:
    def unfinished(connection: Connection) -> tuple[list[Run], list[Conversation]]:
        run = runs.active_run(connection, conversation.id)
        current = conversations.get_conversation(connection, conversation.id)
        return [run] if run else [], [current] if current.waiting_until else []

    return await cancel(visit, *await visit.gateway.store.read(unfinished))


async def _cancel_run(backend: Backend, run: Run) -> str:
    # The worker stops first, so that the kept part of the reply is all that any client was shown.
    await backend.bus.stop_run(run.id)
    passes = await backend.store.write(turns.cancel_run, run, await _partial_reply(backend, run))
    await backend.bus.announce_change(run.agent_id, run.conversation_id, run.id)
    if passes is None:
        return _ALREADY_ENDED
    await backend.bus.wake(run.agent_id, passes)
    return "cancelled"


async def _partial_reply(backend: Backend, run: Run) -> Message | None:
    deltas: list[Delta] = []
    async for frame in backend.bus.kept_frames(run.id):
        if deltas and frame.delta.message_id != deltas[0].message_id:
            deltas.clear()
        if frame.HasField("delta"):
            deltas.append(frame.delta)
    if not deltas:
        return None
    return reply_so_far(
        run.id, deltas[0], "".join(d.reasoning for d in deltas), "".join(d.text for d in deltas)
    )

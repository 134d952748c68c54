"""Starting and cancelling runs, for every way in: Letta's routes, OpenAI's and schedules.

`start_run` and `retry_run` store a run inside a transaction of the caller's. Once that has committed, the
caller wakes a worker with `Bus.request_run`, which only saves time: the workers' sweep finds every run.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.client_answers import audit_decisions, deny_waiting_calls, withhold_denied_results
from souveraine.core.policy.usage_caps import check_caps
from souveraine.domain.frame_outline import Outliner
from souveraine.domain.messages import reply_so_far
from souveraine.errors import NotFound
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.account.users import Caller
from souveraine.store.conversation import agent_calls, conversations, runs
from souveraine.store.conversation.agent_calls import AgentCall
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.events_pb2 import Delta
from souveraine.v1.messages_pb2 import Message

_ALREADY_ENDED = "already ended"


def start_run(
    connection: Connection,
    settings: Settings,
    conversation: Conversation,
    inputs: Sequence[Message],
    request: RunRequest,
    caller: Caller | None = None,
) -> tuple[Run, bool]:
    """Stores the input and its run, if the constitution and the caps allow.

    Returns the run and whether it is new: a repeated otid finds the run that it started. `caller` is the
    person whose approvals the input may hold.
    """
    withhold_denied_results(connection, settings, conversation, inputs)
    if caller:
        audit_decisions(connection, settings, conversation, inputs, caller)
    run, is_new = turns.start_run(connection, conversation, inputs, request)
    if is_new:
        check_caps(connection, settings, run.agent_id)
    return run, is_new


def retry_run(connection: Connection, settings: Settings, failed: Run, request: RunRequest) -> Run:
    """Stores a new run that goes on where the failed one stopped."""
    run = turns.retry_run(connection, failed, request)
    check_caps(connection, settings, run.agent_id)
    return run


def answer_again(connection: Connection, settings: Settings, ended: Run, request: RunRequest) -> Run:
    """Stores a new run whose reply takes the place of this one's."""
    run = turns.answer_again(connection, ended, request)
    check_caps(connection, settings, run.agent_id)
    return run


async def cancel(
    backend: Backend, caller: Caller, active: Sequence[Run], waiting: Sequence[Conversation]
) -> dict[str, str]:
    """Ends the runs and denies the waiting calls. Returns each run's outcome.

    It is a change in the store, so it works with no worker alive.
    """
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
            deny_waiting_calls, backend.settings, conversation, "the user cancelled it", caller
        ):
            run_id, passes = denied
            outcomes[run_id] = "cancelled"
            await backend.bus.wake(conversation.agent_id, passes)
    await cancel_abandoned_calls(backend)
    return outcomes


async def cancel_abandoned_calls(backend: Backend) -> None:
    """Ends the messages and tasks between agents that follow from a turn which has been stopped."""

    async def end(call: AgentCall) -> None:
        with suppress(NotFound):
            if run_id := await backend.store.write(agent_calls.withdraw, call.id, agent_calls.ABANDONED):
                await _cancel_run(backend, await backend.store.read_small(runs.get_run, run_id))

    await asyncio.gather(*map(end, await backend.store.read(agent_calls.abandoned_calls)))


async def cancel_conversation(backend: Backend, caller: Caller, conversation: Conversation) -> dict[str, str]:
    def unfinished(connection: Connection) -> tuple[list[Run], list[Conversation]]:
        run = runs.active_run(connection, conversation.id)
        current = conversations.get_conversation(connection, conversation.id)
        return [run] if run else [], [current] if current.waiting_until else []

    return await cancel(backend, caller, *await backend.store.read(unfinished))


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
    outliner = Outliner()
    async for frame in backend.bus.stored_frames(run.id):
        outliner.add(frame)
        if deltas and frame.delta.message_id != deltas[0].message_id:
            deltas.clear()
        if frame.HasField("delta"):
            deltas.append(frame.delta)
    if not deltas:
        return None
    reply = reply_so_far(
        run.id, deltas[0], "".join(d.reasoning for d in deltas), "".join(d.text for d in deltas)
    )
    outliner.stamp([reply], 0)
    return reply

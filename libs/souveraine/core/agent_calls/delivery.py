"""Starts the run of a call between agents, once its conversation is free."""

import contextlib

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.notice_publisher import publish_notices
from souveraine.core.policy.authorizer import load_effective_policy
from souveraine.core.policy.usage_caps import check_caps
from souveraine.core.run_lifecycle import start_run
from souveraine.domain.agent_messages import agent_message, task_message
from souveraine.domain.ids import derived_id
from souveraine.errors import Conflict, NotFound, OverLimit
from souveraine.settings import Settings
from souveraine.store.agent.agents import get_agent, lock_for_new_work
from souveraine.store.background.notices import add_notices
from souveraine.store.conversation import agent_calls, exposure
from souveraine.store.conversation.agent_calls import AgentCall
from souveraine.store.conversation.conversations import get_conversation
from souveraine.store.conversation.runs import active_run, get_run
from souveraine.v1.events_pb2 import Alert, Notice


async def deliver(backend: Backend, call: AgentCall, *, alert: bool = False) -> None:
    """Starts a queued call if its time has come, or closes it with the reason why it cannot start.

    With `alert`, the sender's owner is told that reason, since no tool's result will hold it.
    """
    store = backend.store
    try:
        if not await store.read_small(_is_due, call):
            return
        if run_id := await store.write(_start, backend.settings, call.id):
            await backend.bus.request_run(run_id)
    except (Conflict, NotFound, OverLimit) as refusal:
        if alert:
            await _alert(backend, call, "message_not_delivered", f"was not delivered: {refusal}")
        await store.write(agent_calls.withdraw, call.id, str(refusal))


async def finish(backend: Backend, call: AgentCall) -> None:
    """Closes a call whose run has ended. A failure that no caller waits to hear of becomes an alert."""
    if call.run_id and not call.origin.awaited:
        with contextlib.suppress(NotFound):
            if error := (await backend.store.read_small(get_run, call.run_id)).error:
                await _alert(backend, call, "message_failed", f"arrived, but its turn failed: {error}")
    await backend.store.write(agent_calls.close, call.id)


def _is_due(connection: Connection, call: AgentCall) -> bool:
    if get_conversation(connection, call.conversation_id).waiting_until is not None:
        if call.origin.awaited:
            raise Conflict("a tool call of its own waits for a person's approval or for its client")
        return False
    return not active_run(connection, call.conversation_id) and agent_calls.is_next(connection, call)


def _start(connection: Connection, settings: Settings, call_id: str) -> str | None:
    if (call := agent_calls.find(connection, call_id)) is None:
        return None
    stopped = lock_for_new_work(connection, call.agent_id)
    call = agent_calls.find_locked(connection, call_id)
    if not (call and call.is_queued and _is_due(connection, call)):
        return None
    if agent_calls.is_abandoned(connection, call):
        agent_calls.close(connection, call.id, agent_calls.ABANDONED)
        return None
    if reason := stopped or load_effective_policy(connection, settings, call.agent_id).blocked_reason:
        raise Conflict(reason)
    check_caps(connection, settings, call.agent_id, callers=call.request.callers_of(call.agent_id))
    sender = get_agent(connection, call.sender_id)
    if call.request.is_delegated:
        message = task_message(sender.id, sender.name, call.text)
    else:
        message = agent_message(sender.id, sender.name, call.text, awaited=call.origin.awaited)
        exposure.record_outside_text(connection, call.agent_id)
    conversation = get_conversation(connection, call.conversation_id)
    run, _ = start_run(connection, settings, conversation, [message], call.request)
    agent_calls.mark_started(connection, call.id, run.id)
    return run.id


async def _alert(backend: Backend, call: AgentCall, name: str, outcome: str) -> None:
    content = f"A message to {call.agent_id} {outcome}"
    notice = Notice(
        id=derived_id("notice", call.id),
        alert=Alert(name=name, action="alert", content=content),
    )
    with contextlib.suppress(NotFound):
        added = await backend.store.write(add_notices, call.sender_id, [notice])
        await publish_notices(backend.bus, call.sender_id, added)

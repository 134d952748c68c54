"""Stores a turn's messages to other agents and its delegated tasks, within the limits of their chain."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.domain.agent_messages import delegate_conversation_id
from souveraine.domain.ids import derived_id
from souveraine.errors import Forbidden, Invalid, NotFound, OverLimit
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.agent.agents import ModelOptions, get_agent
from souveraine.store.conversation import agent_calls
from souveraine.store.conversation.agent_calls import AgentCall, has_ended, is_abandoned
from souveraine.store.conversation.conversations import (
    Conversation,
    create_conversation,
    default_conversation_id,
    get_conversation,
)
from souveraine.store.conversation.runs import Origin, RunRequest, Sender, home_conversation
from souveraine.store.turns import ClaimedRun

_DEADLOCK = "it is itself waiting for this turn to end. Put what it should know in your reply"


def send_messages(
    connection: Connection,
    settings: Settings,
    parent: ClaimedRun,
    operation_id: str,
    text: str,
    targets: Mapping[str, str | None],
    *,
    awaited: bool,
) -> list[AgentCall]:
    """Stores a call for each target, or finds those that the same tool call stored before a crash.

    `targets` has, by an agent's id, why it may not be sent the message, if so.
    """
    if made := _begin(connection, parent, operation_id):
        return made
    if parent.run.request.confined:
        raise Forbidden("nothing was sent: this turn was started with a key that is limited to this agent")
    if parent.agent.id in targets:
        raise Invalid("an agent cannot send a message to itself")
    _check_limits(connection, settings, parent, sum(refusal is None for refusal in targets.values()))
    origin = Origin(senders=_senders(parent), awaited=awaited)
    request = RunRequest(origin=origin, can_approve=False, client_data={"background": True})
    waits = _waits(connection, parent.agent.user_id) if awaited else []
    for agent_id, refusal in targets.items():
        get_agent(connection, agent_id, parent.agent.user_id)
        # What comes back to an agent goes where it asked, so an isolated conversation stays apart.
        home = home_conversation(origin.senders, agent_id)
        if home and not _exists(connection, home):
            home, refusal = None, refusal or "the conversation from which it wrote has been deleted"
        conversation_id = home or default_conversation_id(agent_id)
        call = _new_call(parent, operation_id, agent_id, conversation_id, request, text)
        if not refusal and waits_for(waits, call.conversation_id, parent.conversation.id):
            refusal = _DEADLOCK
        agent_calls.add(connection, replace(call, text="", error=refusal, is_open=False) if refusal else call)
    return agent_calls.made_by(connection, operation_id)


def send_task(
    connection: Connection,
    settings: Settings,
    parent: ClaimedRun,
    operation_id: str,
    task: str,
    tools: Collection[str],
) -> AgentCall:
    """As `send_messages`, to a new conversation of the same agent, which may use only `tools`."""
    if made := _begin(connection, parent, operation_id):
        return made[0]
    _check_limits(connection, settings, parent, 1)
    asked = parent.run.request
    conversation = Conversation(
        delegate_conversation_id(operation_id),
        parent.agent.id,
        hidden=True,
        title="Delegated task",
        model_options=parent.conversation.model_options,
        isolated_blocks=parent.conversation.isolated_blocks,
    )
    create_conversation(connection, conversation)
    request = RunRequest(
        origin=Origin(senders=_senders(parent), awaited=True, tools=sorted(tools)),
        can_approve=False,
        confined=asked.confined,
        max_steps=asked.max_steps,
        model=asked.model,
        instructions=asked.instructions,
        client_instructions=asked.client_instructions,
        has_retrieved_text=asked.has_retrieved_text,
        # A format for answers is meant for the client, which never reads this one.
        options=asked.options.overridden_by(ModelOptions(response_format={"type": "text"})),
        client_data={"background": True},
    )
    call = _new_call(parent, operation_id, parent.agent.id, conversation.id, request, task)
    agent_calls.add(connection, call)
    return call


def waits_for(waits: Collection[tuple[str, str]], waiter: str, awaited: str) -> bool:
    """Whether one conversation waits for another, through any others. Each pair has the waiting one first."""
    reached, newest = {waiter}, {waiter}
    while newest := {second for first, second in waits if first in newest} - reached:
        reached |= newest
    return awaited in reached


def _begin(connection: Connection, parent: ClaimedRun, operation_id: str) -> list[AgentCall]:
    agent_calls.lock_calls_of(connection, parent.agent.user_id)
    turns.record_step(connection, parent.run, [])  # A turn that was cancelled or taken over sends nothing.
    return agent_calls.made_by(connection, operation_id)


def _exists(connection: Connection, conversation_id: str) -> bool:
    try:
        get_conversation(connection, conversation_id)
    except NotFound:
        return False
    return True


def _senders(parent: ClaimedRun) -> list[Sender]:
    run = parent.run
    own = Sender(run_id=run.id, agent_id=run.agent_id, conversation_id=run.conversation_id)
    return [*run.request.senders, own]


def _check_limits(connection: Connection, settings: Settings, parent: ClaimedRun, count: int) -> None:
    limits, senders = settings.multi_agent, _senders(parent)
    if len(senders) > limits.max_depth:
        raise OverLimit(
            f"nothing was sent: messages and tasks between agents have reached the limit of depth, "
            f"{limits.max_depth} in a row (multi_agent.max_depth). Finish with what you have"
        )
    if (left := limits.max_calls - agent_calls.count_in_chain(connection, senders[0].run_id)) < count:
        raise OverLimit(
            f"nothing was sent: the limit is {limits.max_calls} messages and tasks between agents for one "
            f"request (multi_agent.max_calls). This needs {count}, and {max(left, 0)} are left"
        )


def _waits(connection: Connection, user_id: str) -> list[tuple[str, str]]:
    return [
        (call.origin.senders[-1].conversation_id, call.conversation_id)
        for call in agent_calls.open_calls(connection, user_id)
        if call.origin.awaited and not (has_ended(connection, call) or is_abandoned(connection, call))
    ]


def _new_call(
    parent: ClaimedRun, operation_id: str, agent_id: str, conversation_id: str, request: RunRequest, text: str
) -> AgentCall:
    call_id, chain_id = derived_id("call", operation_id, agent_id), request.senders[0].run_id
    return AgentCall(
        call_id,
        operation_id,
        chain_id,
        parent.agent.id,
        agent_id,
        conversation_id,
        request,
        text,
        time.time(),
    )

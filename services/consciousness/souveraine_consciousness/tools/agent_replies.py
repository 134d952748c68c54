"""Waits for the run of a call between agents, and reads its reply."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from souveraine.core.agent_calls.delivery import deliver
from souveraine.core.backend import Backend
from souveraine.domain.approvals import CANNOT_ASK
from souveraine.domain.chat_text import spoken
from souveraine.domain.messages import text_of
from souveraine.errors import NotFound, Unavailable
from souveraine.store.agent.agents import get_agent
from souveraine.store.conversation import agent_calls, runs
from souveraine.store.conversation.agent_calls import AgentCall
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_consciousness.common.turn_slots import slot_lent

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.25
_UNFINISHED = {
    "cancelled": "its turn was cancelled",
    "max_steps": "its turn ran out of steps",
    "max_tokens_exceeded": "its reply reached the model's limit of length",
}


@dataclass(frozen=True)
class Reply:
    texts: list[str] = field(default_factory=list)
    error: str | None = None
    unapproved: list[str] = field(default_factory=list)
    """The tools whose calls did not run for want of a person's approval."""

    @property
    def note(self) -> str:
        names = ", ".join(self.unapproved)
        return names and f"Not run, since it needs a person's approval: {names}"


async def await_reply(backend: Backend, call: AgentCall) -> Reply:
    """It holds nothing meanwhile, neither a lock nor a slot, so waiting can never keep the reply away."""
    patience = backend.settings.multi_agent.busy_wait_seconds
    deadline, pause = time.monotonic() + patience, _FIRST_PAUSE_SECONDS
    with slot_lent():
        while True:
            with suppress(Unavailable):
                found = await backend.store.read_small(_reply_or_call, call.id)
                if isinstance(found, Reply):
                    return found
                if found.is_queued:
                    await deliver(backend, found)
                    if time.monotonic() > deadline:
                        reason = f"it was busy for {patience:g} seconds, so the message was withdrawn"
                        await backend.store.write(agent_calls.withdraw, call.id, reason)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def _why_unfinished(stop_reason: str) -> str | None:
    if stop_reason in ("end_turn", "tool_rule"):
        return None
    return _UNFINISHED.get(stop_reason, f"its turn stopped with {stop_reason}")


def _reply_or_call(connection: Connection, call_id: str) -> Reply | AgentCall:
    deleted = Reply(error="it was deleted")
    if (call := agent_calls.find(connection, call_id)) is None:
        return deleted
    if call.run_id is None:
        return call if call.is_open else Reply(error=call.error)
    try:
        get_agent(connection, call.agent_id)
        run = runs.get_run(connection, call.run_id)
    except NotFound:
        return deleted
    if run.active:
        return call
    output = runs.output_of(connection, run)
    refused = (m for m in output if m.role == ROLE_TOOL and m.failed and CANNOT_ASK in text_of(m.content))
    return Reply(
        [text_of(message.content) for message in spoken(output)],
        run.error or _why_unfinished(run.stop_reason or ""),
        list(dict.fromkeys(result.name for result in refused)),
    )

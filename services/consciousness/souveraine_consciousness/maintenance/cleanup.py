"""Expires approvals, rolls up usage, prunes the outbox, and finishes or undoes what was left half done."""

import contextlib
import logging
import time

from souveraine.core.agent_lifecycle import finish_creation
from souveraine.core.backend import Backend
from souveraine.core.forgetting.wipe import erase_deleted_agent
from souveraine.core.memory.shards import delete_agent
from souveraine.core.policy.client_answers import deny_waiting_calls
from souveraine.core.workspace.folder import remove_workspace
from souveraine.errors import NotFound, SouveraineError
from souveraine.store.account import usage
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Transition
from souveraine.store.channels import deliveries
from souveraine.store.conversation import conversations, history, pending_histories

log = logging.getLogger(__name__)

_CREATION_SECONDS = 10


async def expire_approvals(backend: Backend) -> None:
    for conversation in await backend.store.read_small(conversations.overdue_conversations):
        with contextlib.suppress(NotFound):
            denied = await backend.store.write(
                deny_waiting_calls, backend.settings, conversation, "nobody answered in time"
            )
            if denied:
                await backend.bus.wake(conversation.agent_id, denied[1])


async def roll_up_usage(backend: Backend) -> None:
    today = int(time.time() // usage.DAY_SECONDS)
    while await backend.store.write(usage.roll_up, today):
        pass


async def prune_outbox(backend: Backend) -> None:
    if await backend.store.read(deliveries.needs_pruning):
        await backend.store.write(deliveries.prune)


async def finish_transitions(backend: Backend) -> None:
    """Completes the agents that are half created or half deleted."""
    for transition in await backend.store.read_small(agents.unfinished_transitions, _CREATION_SECONDS):
        try:
            if transition.creation is None:
                await _finish_deletion(backend, transition)
            else:
                await finish_creation(backend, transition.shard, transition.creation)
        except SouveraineError as error:
            log.warning(
                "agent left unfinished", extra={"agent_id": transition.agent_id, "reason": str(error)}
            )


async def undo_abandoned_histories(backend: Backend) -> None:
    for pending in await backend.store.read_small(pending_histories.abandoned):
        while await backend.store.write_bulk(pending_histories.undo_some, pending):
            pass


async def _finish_deletion(backend: Backend, transition: Transition) -> None:
    await delete_agent(backend.peers.shard(transition.shard), transition.agent_id)
    await remove_workspace(backend.settings, transition.agent_id)
    while await backend.store.write_bulk(history.remove_some_of_agent, transition.agent_id):
        pass
    if transition.is_failed_import:
        # Nobody asked to have it erased, and wiping the store's file would hold everyone up.
        await backend.store.write(agents.remove_agent, transition.agent_id)
    else:
        await erase_deleted_agent(backend, transition.agent_id)

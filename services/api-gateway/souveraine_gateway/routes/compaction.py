"""Letta's two routes that compact a conversation now. N+100 does the work, and they wait for it."""

import asyncio
from typing import Literal

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, NotFound, Unavailable
from souveraine.settings.flags import Strategy
from souveraine.store.background import compactions
from souveraine.store.background.compactions import Order, Outcome
from souveraine_gateway.context import Gateway, Visiting, new_router
from souveraine_gateway.wire.agent_bodies import CompactionSettings
from souveraine_gateway.wire.common import Body, Json

router = new_router("messages")

_POLL_SECONDS = 0.1


class RequestedSettings(CompactionSettings):
    mode: Literal["all", "sliding_window", "self_compact_all", "self_compact_sliding_window"] | None = None

    @property
    def evict_share(self) -> float | None:
        return 1 if self.mode in ("all", "self_compact_all") else self.sliding_window_percentage


class CompactBody(Body):
    agent_id: str | None = None
    strategy: Strategy | None = None
    compaction_settings: RequestedSettings | None = None


@router.post("/agents/{agent_id}/summarize")
async def compact_agent(visit: Visiting, agent_id: str, body: CompactBody | None = None) -> Json:
    return await compact_conversation(visit, "default", (await visit.agent(agent_id)).id, body)


@router.post("/conversations/{conversation_id}/compact")
async def compact_conversation(
    visit: Visiting, conversation_id: str, agent_id: str | None = None, body: CompactBody | None = None
) -> Json:
    gateway, body = visit.gateway, body or CompactBody()
    agent, conversation = await visit.conversation(conversation_id, agent_id or body.agent_id)
    if body.agent_id not in (None, agent.id):
        raise NotFound(f"Conversation {conversation_id} not found for agent {body.agent_id}")
    request_id = new_id("compaction")
    order = Order(
        request_id=request_id,
        strategy=body.strategy or agent.flags(gateway.settings).archivist_strategy,
        evict_share=body.compaction_settings.evict_share if body.compaction_settings else None,
    )
    passes = await gateway.store.write(compactions.request, agent.id, conversation.id, order)
    await gateway.bus.wake(agent.id, passes)
    outcome = await _outcome(gateway, conversation.id, request_id)
    if outcome.error:
        raise (Conflict if outcome.error == compactions.AWAITING_APPROVAL else Unavailable)(outcome.error)
    return {
        "summary": outcome.summary,
        "num_messages_before": outcome.messages_before,
        "num_messages_after": outcome.messages_after,
    }


async def _outcome(gateway: Gateway, conversation_id: str, request_id: str) -> Outcome:
    seconds = gateway.settings.consciousness.compact_wait_seconds
    deadline = asyncio.get_running_loop().time() + seconds
    while asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        if outcome := await gateway.store.read(compactions.outcome_of, conversation_id, request_id):
            return outcome
    # Not a 503, which invites a second request while the first still stands.
    raise Conflict(f"The compaction has not finished after {seconds:g} s. It goes on in the background.")

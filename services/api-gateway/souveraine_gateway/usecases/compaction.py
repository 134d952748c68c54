"""Compacting a conversation on request. N+100 does the work, and the request waits for it."""

import asyncio

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Invalid, Unavailable
from souveraine.settings.flags import Strategy
from souveraine.store.agent.agents import Agent, CompactionChoices
from souveraine.store.background import compactions
from souveraine.store.background.compactions import CompactionOrder, CompactionOutcome
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.usecases.context import Gateway, RequestContext

_POLL_SECONDS = 0.1


async def compact(
    context: RequestContext,
    agent: Agent,
    conversation: Conversation,
    strategy: Strategy | None,
    settings: CompactionSettings | None,
) -> CompactionOutcome:
    gateway, settings = context.gateway, settings or CompactionSettings()
    await check_model(gateway, settings)
    strategy = strategy or agent.flags(gateway.settings).archivist_strategy
    if strategy not in ("summary", "sliding_reflect") and (settings.handle or settings.prompt):
        raise Invalid(
            f"compaction_settings: the strategy {strategy} writes no summary, so it takes no model or prompt"
        )
    request_id = new_id("compaction")
    order = CompactionOrder(
        request_id=request_id,
        strategy=strategy,
        evict_share=settings.sliding_window_percentage,
        choices=settings.applied_to(CompactionChoices()),
    )
    passes = await gateway.store.write(compactions.request, agent.id, conversation.id, order)
    await gateway.bus.wake(agent.id, passes)
    outcome = await _outcome(gateway, conversation.id, request_id)
    if outcome.error:
        raise (Conflict if outcome.error == compactions.AWAITING_APPROVAL else Unavailable)(outcome.error)
    return outcome


async def check_model(gateway: Gateway, settings: CompactionSettings | None) -> None:
    """Refuses a summarising model that is known not to exist, which would otherwise fail much later."""
    if settings and settings.handle:
        model = await gateway.peers.bifrost.Describe(ModelChoice(handle=settings.handle))
        if model.gone:
            raise Invalid(f"compaction_settings.model: {settings.handle} cannot be used: {model.gone}")


async def _outcome(gateway: Gateway, conversation_id: str, request_id: str) -> CompactionOutcome:
    seconds = gateway.settings.consciousness.compact_wait_seconds
    deadline = asyncio.get_running_loop().time() + seconds
    while asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        if outcome := await gateway.store.read(compactions.outcome_of, conversation_id, request_id):
            return outcome
    # Not a 503, which invites a second request while the first still stands.
    raise Conflict(f"The compaction has not finished after {seconds:g} s. It goes on in the background.")

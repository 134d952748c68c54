"""Decides a compaction: what leaves the context, and what takes its place. Changes nothing."""

import logging
import time

from souveraine.messages import text_of, tokens_of
from souveraine.prompt.pressure import Outlook, allowance, is_pressed
from souveraine.store import history
from souveraine.store.compactions import N100, Draft, Order
from souveraine.store.conversations import Conversation
from souveraine.v1.bifrost_pb2 import TIER_FAST
from souveraine.v1.messages_pb2 import ROLE_SUMMARY
from souveraine_consciousness.archivist import plans
from souveraine_consciousness.archivist.summariser import Digest, Summariser
from souveraine_consciousness.asking import Asker, NoAnswer
from souveraine_consciousness.passes.definition import Job
from souveraine_consciousness.passes.retelling import trusted_window

log = logging.getLogger(__name__)

DEFAULT_EVICT_SHARE = 0.5
MESSAGES_PER_PASS = 2000
_SHORTEST_SUMMARY = 100


def summary_tokens(window: int, allowed: int, replaced: int) -> int:
    """1.5% of the window, held to 600 to 3,000, unless that would crowd the context or save too little."""
    by_window = min(max(window * 15 // 1000, 600), 3000)
    return max(min(by_window, allowed // 4, replaced), _SHORTEST_SUMMARY)


async def make_draft(job: Job, conversation: Conversation, order: Order, now: Outlook) -> Draft | None:
    """None when there is nothing to do."""
    store, switches = job.backend.store, job.agent.switches(job.backend.settings)
    wanted = switches.archivist_enabled or order.strategy
    if not order.request_id and not (
        wanted and is_pressed(now.budget, switches.archivist_threshold, now.size.tokens)
    ):
        return None
    strategy = order.strategy or switches.archivist_strategy
    if plans.slides(strategy):
        context = await store.read(history.oldest_context, conversation, MESSAGES_PER_PASS)
    else:
        context = await store.read(history.recent_context, conversation, now.budget.window)
    earlier = [message for message in context if message.role == ROLE_SUMMARY]
    messages = context[len(earlier) :]

    summariser = None
    if strategy in ("summary", "sliding_reflect"):
        asker = Asker(job.backend, job.agent, TIER_FAST, N100, background=not order.request_id)
        summariser = Summariser(asker, trusted_window(await asker.window(), job.lease.failures))
    allowed = max(allowance(now.budget, switches.archivist_threshold), 0)
    summarised = sum(map(tokens_of, earlier))
    share = order.evict_share or job.agent.config.evict_share or DEFAULT_EVICT_SHARE
    kept = int((1 - share) * (min(now.size.tokens, allowed) - summarised))
    aim = plans.Aim(
        free=now.size.tokens - summarised - kept,
        most=summariser.tokens_per_pass if summariser else now.size.tokens,
        more_follow=len(messages) == MESSAGES_PER_PASS,
    )
    plan = plans.plan(strategy, messages, aim)
    if not plan.evicted and not plan.shortened:
        return None

    digest = Digest(facts=[], summary="")
    if summariser:
        replaced = summarised + sum(map(tokens_of, plan.evicted)) // 2
        tokens = summary_tokens(now.budget.window, allowed, replaced)
        so_far = "".join(text_of(message.content) for message in earlier)
        try:
            digest = await summariser.digest(strategy, so_far, plan.evicted, tokens)
        except NoAnswer as error:
            if strategy == "summary":
                raise
            log.warning("sliding without a note", extra={"reason": str(error)})
    return Draft(
        number=job.tasks[-1].number,
        order=order,
        made_at=time.time(),
        pressure=now.pressure,
        replaces=conversation.summary_message_id,
        evicted=[message.id for message in plan.evicted],
        shortened=plan.shortened,
        unfinished=plan.unfinished,
        summary=digest.summary,
        facts=digest.facts,
    )

"""Decides a compaction: what leaves the context, and what of that the summariser is to read."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.core.prompt.pressure import PromptEstimate, allowance, needs_compaction
from souveraine.domain.messages import text_of, tokens_of
from souveraine.store.agent import tasks
from souveraine.store.background.compactions import CompactionDraft, CompactionOrder
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.history import ContextSize
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, Message
from souveraine_consciousness.common.facts.statements import numbered_lines
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.transcript import in_pieces
from souveraine_consciousness.passes.archivist import strategies
from souveraine_consciousness.passes.archivist.model_call import Sizes

DEFAULT_EVICT_SHARE = 0.5
MESSAGES_PER_PASS = 2000
IMPORTED_TOKENS = 16_000
"""The most of an imported history that one compaction summarises unasked."""
_SHORTEST_SUMMARY = 100


def summary_tokens(window: int, allowed: int, replaced: int) -> int:
    """A summary's size: 1.5% of the window, from 600 to 3,000, or less if that would save too little."""
    by_window = min(max(window * 15 // 1000, 600), 3000)
    return max(min(by_window, allowed // 4, replaced), _SHORTEST_SUMMARY)


async def make_draft(
    job: Job,
    conversation: Conversation,
    order: CompactionOrder,
    now: PromptEstimate,
    begun: CompactionDraft | None,
) -> CompactionDraft | None:
    """Drafts a compaction, or None if none is due. `begun` is an earlier attempt's unfinished draft."""
    store, flags = job.backend.store, job.flags
    wanted = flags.archivist_enabled or order.strategy
    if not order.request_id and not (
        wanted and needs_compaction(now.budget, flags.archivist_threshold, now.size.tokens)
    ):
        return None
    strategy = order.strategy or flags.archivist_strategy
    if begun and (begun.strategy, begun.order.evict_share, begun.order.choices) == (
        strategy,
        order.evict_share,
        order.choices,
    ):
        return begun.model_copy(update={"order": order})
    # Only a request names a strategy, and whoever asks gets all of the history summarised.
    unasked, size = order.strategy is None and not order.request_id, now.size
    if strategies.slides(strategy):
        if unasked:
            size = await _drop_unseen_imports(job, conversation, now.budget.window)
        context = await store.read(history.oldest_context, conversation, MESSAGES_PER_PASS)
    else:
        context = await store.read(history.recent_context, conversation, now.budget.window)
    earlier = [message for message in context if message.role == ROLE_SUMMARY]
    messages = context[len(earlier) :]

    choices = job.agent.config.compaction.overridden_by(order.choices)
    sizes = await Sizes.of(job, choices) if strategy in ("summary", "sliding_reflect") else None
    allowed = max(allowance(now.budget, flags.archivist_threshold), 0)
    summarised = sum(map(tokens_of, earlier))
    share = order.evict_share or job.agent.config.evict_share or DEFAULT_EVICT_SHARE
    # A request that names only a share outranks the agent's mode.
    if choices.takes_all and (order.choices.mode or not order.evict_share):
        share = 1
    kept = int((1 - share) * (min(size.tokens, allowed) - summarised))
    free = size.tokens - summarised - kept
    skipped = _unread_imports(messages, free, sizes.piece if sizes else 0) if unasked else set()
    target = strategies.Target(
        free=free,
        most=sizes.per_pass + sum(tokens_of(m) for m in messages if m.id in skipped)
        if sizes
        else size.tokens,
        more_follow=len(messages) == MESSAGES_PER_PASS,
    )
    plan = strategies.choose_eviction(strategy, messages, target)
    if not plan.evicted and not plan.shortened:
        return None
    draft = CompactionDraft(
        number=job.tasks[-1].number,
        order=order,
        strategy=strategy,
        made_at=time.time(),
        pressure=now.pressure,
        replaces=conversation.summary_message_id,
        evicted=[message.id for message in plan.evicted],
        shortened=plan.shortened,
        unfinished=plan.unfinished,
    )
    if sizes and (read := [message for message in plan.evicted if message.id not in skipped]):
        replaced = summarised + sum(map(tokens_of, read)) // 2
        draft.summary_tokens = summary_tokens(now.budget.window, allowed, replaced)
        lines, draft.sources = await numbered_lines(job, read, sizes.per_pass)
        draft.unread = [(piece, 0) for piece in in_pieces(lines, sizes.piece)]
        draft.summary = "".join(text_of(message.content) for message in earlier if draft.unread)
    return draft


async def _drop_unseen_imports(job: Job, conversation: Conversation, window: int) -> ContextSize:
    """Evicts imported messages too old for any prompt, without a summary. Search still finds them."""
    store = job.backend.store
    shown = await store.read(history.recent_context, conversation, window)
    horizon = next((message.number for message in shown if message.role != ROLE_SUMMARY), 0)

    def drop_page(connection: Connection, after: int) -> int | None:
        tasks.update_pass(connection, job.lease)
        ids, last = history.imported_in_context(
            connection, conversation.id, after, horizon, MESSAGES_PER_PASS
        )
        history.take_out_of_context(connection, ids)
        return last

    after: int | None = 0
    while after is not None:
        after = await store.write(drop_page, after)
    return await store.read(history.context_size, conversation.id)


def _unread_imports(messages: Sequence[Message], free: int, piece: int) -> set[str]:
    """The ids of evicted imported messages that are not summarised: all but the newest."""
    skipped, room = set(), free - min(piece * 3 // 4, IMPORTED_TOKENS)
    for message in messages:
        if (room := room - tokens_of(message)) < 0:
            break
        if not message.run_id:
            skipped.add(message.id)
    return skipped

"""Which background passes the end of a turn queues, besides those that the store queues by itself."""

from souveraine.core.prompt.pressure import needs_compaction
from souveraine.domain.passes import Trigger, triggered_by
from souveraine.store.turns import RunEnding
from souveraine_consciousness.turn.context import TurnContext
from souveraine_consciousness.turn.step.entries import entries_of, total_tokens


def passes_due(turn: TurnContext, ending: RunEnding) -> list[str]:
    if ending.wait_seconds is not None:
        return []  # Calls wait for the client, so the exchange has not ended.
    if turn.claim.run.request.is_delegated:
        return []  # Its conversation is over, and the parent's exchange has the result.
    flags = turn.flags
    due = triggered_by(Trigger.EXCHANGE_END, flags=flags)
    if (when_full := triggered_by(Trigger.CONTEXT_FULL, flags=flags)) and needs_compaction(
        turn.budget, flags.archivist_threshold, total_tokens(entries_of(turn.context, turn.known))
    ):
        due += when_full
    return due

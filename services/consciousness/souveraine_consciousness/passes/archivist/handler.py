"""Makes one compaction per job: drafts it, writes its synthesis, then changes the context."""

from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.domain.passes import ARCHIVIST, FACTS
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, OverLimit, TooLarge
from souveraine.store.background import compactions
from souveraine.store.background.compactions import CompactionDraft, CompactionOrder, CompactionOutcome
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import get_conversation
from souveraine.v1.events_pb2 import Notice, Synthesis
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import NoAnswer
from souveraine_consciousness.passes.archivist.model_call import summarise
from souveraine_consciousness.passes.archivist.plan import make_draft
from souveraine_consciousness.passes.archivist.writes import write_synthesis


async def handle(job: Job) -> None:
    """Takes an explicit request before any other task, and queues the rest again without duplicates."""
    orders = [(task.conversation_id, CompactionOrder.model_validate(task.details)) for task in job.tasks]
    distinct = {(where, order.model_dump_json()): (where, order) for where, order in orders}
    waiting = [*distinct.values()]
    # After each failure another goes first, so that one conversation cannot hold up the others.
    turn = job.lease.failures % len(waiting)
    first, *rest = sorted(waiting[turn:] + waiting[:turn], key=lambda one: not one[1].request_id)
    compaction = _Compaction(job, *first, rest)
    try:
        await compaction.run()
    except (NotFound, Conflict) as error:
        # The conversation is gone or waits for approval. If it goes on, its next turn leaves a new task.
        await compaction.forget_if_deleted()
        await compaction.give_up(str(error))
    except (NoAnswer, Invalid, Forbidden, TooLarge, OverLimit) as error:
        if not compaction.order.request_id:
            raise
        await compaction.give_up(f"The conversation was not compacted: {error}")
    if compaction.later or job.more_waiting:
        await job.wake_again()


@dataclass
class _Compaction:
    job: Job
    conversation_id: str
    order: CompactionOrder
    later: list[tuple[str, CompactionOrder]]

    async def run(self) -> None:
        job, store = self.job, self.job.backend.store
        conversation = await store.read(get_conversation, self.conversation_id)
        if conversation.waiting_until is not None:
            raise Conflict(compactions.AWAITING_APPROVAL)
        now = await estimate_prompt(store, SystemPromptBuilder(job.backend), job.agent, conversation)
        draft = await store.read(compactions.load_draft, conversation)
        if draft is None or draft.unread:
            if (draft := await make_draft(job, conversation, self.order, now, draft)) is None:
                count = now.size.messages
                unchanged = CompactionOutcome(
                    summary="Nothing to compact.", messages_before=count, messages_after=count
                )
                return await job.complete(lambda connection: self._end(connection, self.order, unchanged))
            if draft.unread:
                await summarise(job, conversation.id, draft)
            else:
                await store.write(compactions.save_draft, job.lease, conversation.id, draft)
        # Every conversation can search the archive.
        archived = draft.summary and not conversation.isolated_blocks
        path = await write_synthesis(job, conversation.id, draft) if archived else ""
        return await self._apply(draft, path)

    async def give_up(self, reason: str) -> None:
        await self.job.complete(
            lambda connection: self._end(connection, self.order, CompactionOutcome(error=reason))
        )

    async def forget_if_deleted(self) -> None:
        """Removes a synthesis that was written after its conversation had been deleted."""
        job = self.job
        try:
            await job.backend.store.read(get_conversation, self.conversation_id)
        except NotFound:
            operation_id = f"{ARCHIVIST.name}/forget/{job.tasks[-1].number}"
            await job.memory.forget_conversation(self.conversation_id, operation_id=operation_id)

    async def _apply(self, draft: CompactionDraft, path: str) -> None:
        text = draft.summary or (
            f"Took {len(draft.evicted)} messages out of the context, and shortened {len(draft.shortened)}."
        )
        follow_ups = [] if draft.order == self.order else [self.order]
        if draft.unfinished:
            follow_ups.append(draft.order.model_copy(update={"request_id": None}))

        def effect(connection: Connection) -> None:
            before = history.context_size(connection, self.conversation_id).messages
            compactions.apply(connection, self.conversation_id, draft)
            after = history.context_size(connection, self.conversation_id).messages
            self.later += [(self.conversation_id, order) for order in follow_ups]
            self._end(
                connection,
                draft.order,
                CompactionOutcome(summary=text, messages_before=before, messages_after=after),
            )

        synthesis = Synthesis(synthesis=text, pressure=draft.pressure, path=path)
        notice = Notice(
            id=draft.id_for("notice", self.conversation_id),
            conversation_id=self.conversation_id,
            synthesis=synthesis,
        )
        await self.job.complete(effect, notices=[notice])
        await self.job.backend.bus.wake(self.job.agent.id, [FACTS.name])

    def _end(self, connection: Connection, answered: CompactionOrder, outcome: CompactionOutcome) -> None:
        if answered.request_id:
            compactions.save_outcome(connection, answered, outcome)
        for conversation_id, order in self.later:
            compactions.queue(connection, self.job.agent.id, conversation_id, order)

"""Appends messages to the journal, and removes those of deleted conversations."""

from collections.abc import Iterable, Iterator, Sequence

from souveraine.domain.messages import text_of
from souveraine.domain.scrubber import PLACEHOLDER
from souveraine.store.conversation import forked_messages
from souveraine.store.conversation.history import is_broken_reply
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, Change, JournalBatch
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY, Message
from souveraine_consciousness.common.job import Job

_CALL_BYTES = 8 << 20
"""A call is sent once it holds this much, so that no backlog can outgrow gRPC's limit."""


async def handle(job: Job) -> None:
    unsent: list[JournalBatch] = []

    async def send() -> None:
        if unsent:
            await job.memory.append_journal(unsent)
            unsent.clear()

    async def add(batch: JournalBatch) -> None:
        if batch.messages:
            unsent.append(batch)
        if sum(each.ByteSize() for each in unsent) > _CALL_BYTES:
            await send()

    for task in job.tasks:
        operation_id = job.operation_id(task)
        if "forget" not in task.details:
            await add(JournalBatch(operation_id=operation_id, messages=_recordable(await job.messages(task))))
            continue
        await send()
        await job.memory.forget_conversation(task.conversation_id, operation_id=operation_id)
        await _remove_isolated_blocks(job, task.details.get("copies", ()), f"{operation_id}/blocks")
        # The journal had what its forks inherited only under the deleted conversation's id.
        times = task.details.get("times", ())
        copies = await job.backend.store.read(forked_messages.copies, job.agent.id, times, task.number)
        for batch in _batches_of_copies(operation_id, _recordable(copies)):
            await add(batch)
    await send()


async def _remove_isolated_blocks(job: Job, paths: Sequence[str], operation_id: str) -> None:
    if paths and (present := await job.memory.files(paths)):
        # As an operator, since the copy of a read-only block is read-only too.
        removals = [Change(path=path, delete=True) for path in present]
        summary = "Remove a deleted conversation's blocks"
        await job.memory.write(removals, actor=ACTOR_OPERATOR, summary=summary, operation_id=operation_id)


def _recordable(messages: Iterable[Message]) -> list[Message]:
    said = [m for m in messages if m.role not in (ROLE_APPROVAL, ROLE_SUMMARY) and not is_broken_reply(m)]
    said = [m for m in said if m.tool_calls or text_of(m.content) != PLACEHOLDER]
    for part in (part for message in said for part in message.content if part.HasField("image_url")):
        part.text = "[image]"
    return said


def _batches_of_copies(operation_id: str, copies: Iterable[Message]) -> Iterator[JournalBatch]:
    """Splits copies into batches. Each is named by its first message, as forks may change before a retry."""
    batch, size = JournalBatch(copies=True), 0
    for message in copies:
        batch.operation_id = batch.operation_id or f"{operation_id}/{message.number}"
        batch.messages.append(message)
        if (size := size + message.ByteSize()) > _CALL_BYTES:
            yield batch
            batch, size = JournalBatch(copies=True), 0
    yield batch

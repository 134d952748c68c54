"""Copies every exchange into the agent's journal. It needs no model and has no switch."""

from souveraine.store import tasks
from souveraine.store.history import is_broken_reply
from souveraine.v1.memfs_pb2 import AppendJournalRequest, ForgetConversationRequest, JournalBatch
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY
from souveraine_consciousness.passes.definition import Job, Pass

_CALL_BYTES = 8 << 20
"""A call is sent once it holds this much, so that no backlog can outgrow gRPC's limit."""


async def handle(job: Job) -> None:
    memfs, unsent = job.backend.memfs(job.agent), AppendJournalRequest(agent_id=job.agent.id)

    async def send() -> None:
        if unsent.batches:
            await memfs.AppendJournal(unsent)
            del unsent.batches[:]

    for task in job.tasks:
        if "forget" in task.details:
            await send()
            await memfs.ForgetConversation(
                ForgetConversationRequest(
                    agent_id=job.agent.id,
                    operation_id=job.operation_id(task),
                    conversation_id=task.conversation_id,
                )
            )
        elif (batch := await _batch(job, task)).messages:
            unsent.batches.append(batch)
            if unsent.ByteSize() > _CALL_BYTES:
                await send()
    await send()


async def _batch(job: Job, task: tasks.Task) -> JournalBatch:
    said = [
        m
        for m in await job.messages(task)
        if m.role not in (ROLE_APPROVAL, ROLE_SUMMARY) and not is_broken_reply(m)
    ]
    for part in (part for message in said for part in message.content if part.HasField("image_url")):
        part.text = "[image]"
    return JournalBatch(operation_id=job.operation_id(task), messages=said)


# Turns in quick succession share a commit.
JOURNAL = Pass(tasks.JOURNAL, handle, batch=16, gather_seconds=0.5)

"""Copies every exchange into the agent's journal. It needs no model and has no switch."""

from itertools import groupby

from souveraine.store import tasks
from souveraine.store.history import is_broken_reply
from souveraine.v1.memfs_pb2 import AppendJournalRequest, ForgetConversationRequest, JournalBatch
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY
from souveraine_consciousness.passes.definition import Job, Pass


async def handle(job: Job) -> None:
    memfs, agent_id = job.backend.memfs(job.agent), job.agent.id
    for forgetting, run_of_tasks in groupby(job.tasks, key=lambda task: "forget" in task.details):
        if forgetting:
            for task in run_of_tasks:
                await memfs.ForgetConversation(
                    ForgetConversationRequest(
                        agent_id=agent_id,
                        operation_id=job.operation_id(task),
                        conversation_id=task.conversation_id,
                    )
                )
        elif batches := [batch for task in run_of_tasks if (batch := await _batch(job, task)).messages]:
            await memfs.AppendJournal(AppendJournalRequest(agent_id=agent_id, batches=batches))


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

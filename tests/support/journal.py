"""Writes and reads the journal of a `Memory`."""

from souveraine.domain.ids import new_id
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.messages_pb2 import ROLE_USER, Message
from souveraine_memfs.content import journal, journal_format

NOON = 1778068800  # 2026-05-06


def said(text, conversation="conv-a", at=NOON, role=ROLE_USER, **more):
    content = [{"text": text}]
    return Message(
        id=new_id("message"), conversation_id=conversation, role=role, content=content, created_at=at, **more
    )


async def record(memory, **batches):
    batches = [pb.JournalBatch(operation_id=name, messages=messages) for name, messages in batches.items()]
    await memory.stub.AppendJournal(pb.AppendJournalRequest(agent_id=memory.id, batches=batches))


async def entries(memory):
    files = (await memory.read(patterns=["journal/**"])).files
    return [e for file in files if journal.is_record(file.path) for e in journal_format.parse(file.body)]

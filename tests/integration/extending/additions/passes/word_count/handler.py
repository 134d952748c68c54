"""A toy pass, which never looks at its flag: it notes how many words began each exchange."""

from souveraine.domain.messages import text_of
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.common import archive


async def handle(job):
    [task] = job.tasks
    messages, _ = await job.exchange(task)
    words = text_of(messages[0].content).split()
    change = Change(path="notes/words.md", append=f"{len(words)}\n")
    await archive.write(job, job.operation_id(task), "Count words", change)

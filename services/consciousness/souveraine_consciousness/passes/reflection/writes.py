"""Writes a reflection to the archive, and to the block that every prompt shows."""

from souveraine.domain.blocks import LATEST_REFLECTION
from souveraine.store.agent.tasks import Task
from souveraine.v1.memfs_pb2 import Change, Frontmatter
from souveraine_consciousness.common import archive
from souveraine_consciousness.common.job import Job


async def write_reflection(job: Job, task: Task, text: str) -> str:
    """Returns its path in the archive, or "" if the constitution denies that."""
    operation_id = job.operation_id(task)
    # Forgetting tells from this name which messages it covers.
    path = archive.archive_path("reflection", job.tasks[-1].created_at, job.tasks[-1].number)
    changes = [Change(path=path, write=text, frontmatter=Frontmatter(description="A reflection"))]
    latest = await job.memory.file(LATEST_REFLECTION)
    if not (latest and latest.protected):
        about = Frontmatter(description="My latest reflection, which is in every prompt", limit=0)
        changes.append(Change(path=LATEST_REFLECTION, write=text, frontmatter=about))
    await archive.make_room(job, "reflection", operation_id)
    written = await archive.write(job, operation_id, "Reflect on recent conversations", *changes)
    return path if path in written else ""

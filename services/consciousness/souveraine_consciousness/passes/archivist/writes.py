"""Writes a compaction's synthesis to the agent's memory."""

from souveraine.domain import syntheses
from souveraine.domain.passes import ARCHIVIST
from souveraine.store.background.compactions import CompactionDraft
from souveraine.v1.memfs_pb2 import Change, Frontmatter
from souveraine_consciousness.common import archive
from souveraine_consciousness.common.job import Job


async def write_synthesis(job: Job, conversation_id: str, draft: CompactionDraft) -> str:
    """Returns the synthesis's path, or "" if the constitution denies it."""
    operation_id = f"{ARCHIVIST.name}/{draft.number}"
    path = archive.archive_path("synthesis", draft.made_at, draft.number)
    about = Frontmatter(description=syntheses.description(conversation_id))
    await archive.make_room(job, "synthesis", operation_id)
    synthesis = Change(path=path, write=draft.summary, frontmatter=about)
    return path if await archive.write(job, operation_id, "Archive a synthesis", synthesis) else ""

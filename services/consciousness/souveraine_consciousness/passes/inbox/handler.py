"""Moves what a turn has surfaced to sent.md, so that the turn need not wait for a commit."""

from souveraine_consciousness.inbox.posting import update_boxes
from souveraine_consciousness.passes.definition import Job


async def handle(job: Job) -> None:
    await update_boxes(job, job.tasks[-1], [])

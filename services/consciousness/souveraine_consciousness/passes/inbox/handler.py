"""Moves what a turn has surfaced to sent.md, so that the turn need not wait for a commit."""

from souveraine_consciousness.common.inbox.files import update_inbox
from souveraine_consciousness.common.job import Job


async def handle(job: Job) -> None:
    await update_inbox(job, job.tasks[-1], [])

"""Handles one task of the `facts` pass."""

from souveraine_consciousness.common.job import Job


async def handle(job: Job) -> None:
    await job.complete()

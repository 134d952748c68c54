"""Weighs a document that a user gave the agent, one window at a time."""

from dataclasses import replace
from datetime import UTC, datetime

from souveraine.domain.beliefs.evidence import sources_in
from souveraine.domain.passes import INGEST
from souveraine.store.background import beliefs as stored
from souveraine.store.background.beliefs import IngestJob
from souveraine_consciousness.asking import Unworkable
from souveraine_consciousness.passes.beliefs.handler import require_policy
from souveraine_consciousness.passes.beliefs.weighing import Scales
from souveraine_consciousness.passes.definition import Job
from souveraine_consciousness.passes.failures import set_aside


async def handle(job: Job) -> None:
    """One window at a time, so that progress is stored and no document outlasts the pass's time limit."""
    backend, agent = job.backend, job.agent
    if (oldest := await backend.store.read(stored.oldest_job, agent.id)) is None:
        return
    await require_policy(job)
    advanced = await _next_window(job, *oldest)
    await job.complete(lambda connection: stored.advance_job(connection, agent.id, advanced))
    await backend.bus.wake(agent.id, [INGEST.name])


async def _next_window(job: Job, document: IngestJob, text: str) -> IngestJob:
    if not job.agent.flags(job.backend.settings).beliefs_enabled:
        return replace(document, error="beliefs were switched off for this agent")
    date = datetime.fromtimestamp(int(document.created_at), UTC)
    source = sources_in("ingest", document.id, text, date, document.source)[document.windows_done]
    try:
        outcome = await Scales(job.backend, job.agent, job).weigh(source)
    except Unworkable as error:
        await set_aside(job, INGEST, f"part {document.windows_done + 1} of the document {document.id}", error)
        return replace(document, windows_done=document.windows_done + 1, refusal=str(error))
    return replace(
        document,
        windows_done=document.windows_done + 1,
        windows_accepted=document.windows_accepted + (outcome.refusal is None),
        topics=sorted({*document.topics, *(belief.topic for belief in outcome.changed)}),
        refusal=outcome.refusal or document.refusal,
    )

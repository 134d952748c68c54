"""Weighs the next window of the oldest waiting document."""

from dataclasses import replace
from datetime import UTC, datetime

from souveraine.domain.beliefs.evidence import split_into_sources
from souveraine.store.background import belief_jobs
from souveraine.store.background.belief_jobs import IngestJob
from souveraine_consciousness.common.beliefs.engine import BeliefEngine
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import BadMaterial
from souveraine_consciousness.pass_runner.failures import set_aside


async def handle(job: Job) -> None:
    """Takes one window per job, so progress is stored and no document outlasts the pass's time limit."""
    backend, agent = job.backend, job.agent
    if (oldest := await backend.store.read(belief_jobs.oldest_job, agent.id)) is None:
        return
    await require_policy(backend, agent.id)
    advanced = await _next_window(job, *oldest)
    await job.complete(lambda connection: belief_jobs.advance_job(connection, agent.id, advanced))
    await job.wake_again()


async def _next_window(job: Job, document: IngestJob, text: str) -> IngestJob:
    if not job.flags.beliefs_enabled:
        return replace(document, error="beliefs were switched off for this agent")
    date = datetime.fromtimestamp(int(document.created_at), UTC)
    sources = split_into_sources("ingest", document.id, text, date, document.source)
    if document.windows_done >= len(sources):  # A forgetting has shortened it.
        return replace(document, windows_done=document.windows)
    source = sources[document.windows_done]
    try:
        outcome = await BeliefEngine(job.backend, job.agent, job).weigh(source)
    except BadMaterial as error:
        await set_aside(job, f"part {document.windows_done + 1} of the document {document.id}", error)
        return replace(document, windows_done=document.windows_done + 1, refusal=str(error))
    return replace(
        document,
        windows_done=document.windows_done + 1,
        windows_accepted=document.windows_accepted + (outcome.refusal is None),
        topics=sorted({*document.topics, *(belief.topic for belief in outcome.changed)}),
        refusal=outcome.refusal or document.refusal,
    )

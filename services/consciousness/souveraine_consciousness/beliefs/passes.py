"""The two passes: bookkeeping after every exchange, and ingesting documents."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from souveraine.beliefs.evidence import sources_in
from souveraine.enforcement.standing import Stopped
from souveraine.store import beliefs as stored
from souveraine.store import exchanges, pass_failures, tasks
from souveraine.store.beliefs import IngestJob
from souveraine_consciousness.asking import Unworkable
from souveraine_consciousness.beliefs import upkeep
from souveraine_consciousness.beliefs.sources import found_on_web, said_by_user
from souveraine_consciousness.beliefs.weighing import Scales
from souveraine_consciousness.guard import Guard
from souveraine_consciousness.passes.definition import Job, Pass
from souveraine_consciousness.passes.failures import set_aside


async def _keep_books(job: Job) -> None:
    backend, agent, [task] = job.backend, job.agent, job.tasks
    if not agent.switches(backend.settings).beliefs_enabled:
        return
    await _check_standing(job)
    exchange, scheduled = await backend.store.read(exchanges.ended_by, task)
    sources, pages = said_by_user(exchange, scheduled=scheduled), list(found_on_web(exchange))
    if pages:
        # A page counts only where the agent chose to integrate it. Whatever that left undone is done here.
        begun = await backend.store.read(stored.parts_begun, agent.id, {page.id for page in pages})
        sources += [page for page in pages if (page.id, page.part) in begun]
    answered = [source.id for source in sources]
    weighed, learned = task.details.get("weighed", 0), task.details.get("learned", False)
    for count, source in enumerate(sources[weighed:], weighed + 1):
        try:
            learned |= (await Scales(backend, agent, job).weigh(source)).refusal is None
        except Unworkable as error:
            await set_aside(job, BOOKKEEPING, f"the evidence in {source.id}", error)
        if count < len(sources):
            await backend.store.write(_keep_place, job, {"weighed": count, "learned": learned})
    await upkeep.fade(backend, agent)
    if learned:
        answered += await upkeep.forget(backend, agent, sources[0].id)
    await job.complete(lambda connection: stored.drop_answers(connection, agent.id, answered))


def _keep_place(connection: Connection, job: Job, details: dict[str, int]) -> None:
    tasks.keep_details(connection, job.lease, job.tasks[0], details)
    pass_failures.note_progress(connection, job.lease)


async def _ingest(job: Job) -> None:
    """One window at a time, so that progress is stored and no document outlasts the pass's time limit."""
    backend, agent = job.backend, job.agent
    if (oldest := await backend.store.read(stored.oldest_job, agent.id)) is None:
        return
    await _check_standing(job)
    advanced = await _next_window(job, *oldest)
    await job.complete(lambda connection: stored.advance_job(connection, agent.id, advanced))
    await backend.bus.wake(agent.id, [stored.INGEST])


async def _next_window(job: Job, document: IngestJob, text: str) -> IngestJob:
    if not job.agent.switches(job.backend.settings).beliefs_enabled:
        return replace(document, error="beliefs were switched off for this agent")
    date = datetime.fromtimestamp(int(document.created_at), UTC)
    source = sources_in("ingest", document.id, text, date, document.source)[document.windows_done]
    try:
        outcome = await Scales(job.backend, job.agent, job).weigh(source)
    except Unworkable as error:
        await set_aside(
            job, INGESTING, f"part {document.windows_done + 1} of the document {document.id}", error
        )
        return replace(document, windows_done=document.windows_done + 1, refusal=str(error))
    return replace(
        document,
        windows_done=document.windows_done + 1,
        windows_accepted=document.windows_accepted + (outcome.refusal is None),
        topics=sorted({*document.topics, *(belief.topic for belief in outcome.changed)}),
        refusal=outcome.refusal or document.refusal,
    )


async def _check_standing(job: Job) -> None:
    """While every action is stopped, the work is kept for later."""
    if fault := (await Guard.loaded(job.backend, job.agent.id, job.lease.name)).standing.fault:
        raise Stopped(fault)


BOOKKEEPING = Pass(stored.BELIEFS, _keep_books, patience_seconds=30, title="The keeper of beliefs")
INGESTING = Pass(stored.INGEST, _ingest, title="The reader of documents")

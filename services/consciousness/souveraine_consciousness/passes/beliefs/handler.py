"""Weighs what the user said in an exchange, and lets old beliefs fade."""

from sqlalchemy import Connection

from souveraine.store.agent import tasks
from souveraine.store.background import belief_jobs, pass_failures
from souveraine_consciousness.common.beliefs.engine import BeliefEngine
from souveraine_consciousness.common.beliefs.sources import user_sources, web_sources
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import BadMaterial
from souveraine_consciousness.pass_runner.failures import set_aside
from souveraine_consciousness.passes.beliefs import writes


async def handle(job: Job) -> None:
    backend, agent, [task] = job.backend, job.agent, job.tasks
    await require_policy(backend, agent.id)
    exchange, scheduled = await job.exchange(task)
    sources, pages = user_sources(exchange, scheduled=scheduled), list(web_sources(exchange))
    if pages:
        # A page counts only where the agent chose to integrate it. Whatever that left undone is done here.
        begun = await backend.store.read(belief_jobs.parts_begun, agent.id, {page.id for page in pages})
        sources += [page for page in pages if (page.id, page.part) in begun]
    answered = [source.id for source in sources]
    weighed, learned = task.details.get("weighed", 0), task.details.get("learned", False)
    for count, source in enumerate(sources[weighed:], weighed + 1):
        try:
            learned |= (await BeliefEngine(backend, agent, job).weigh(source)).refusal is None
        except BadMaterial as error:
            await set_aside(job, f"the evidence in {source.id}", error)
        if count < len(sources):
            await backend.store.write(_save_progress, job, {"weighed": count, "learned": learned})
    await writes.fade(backend, agent)
    if learned:
        answered += await writes.forget(backend, agent, sources[0].id)
    await job.complete(lambda connection: belief_jobs.drop_answers(connection, agent.id, answered))


def _save_progress(connection: Connection, job: Job, details: dict[str, int]) -> None:
    tasks.save_details(connection, job.lease, job.tasks[0], details)
    pass_failures.record_progress(connection, job.lease)

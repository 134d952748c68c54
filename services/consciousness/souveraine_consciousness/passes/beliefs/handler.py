"""Weighs what the user said in an exchange, and lets old beliefs fade."""

from sqlalchemy import Connection

from souveraine.core.policy.authorizer import Stopped
from souveraine.domain.passes import BELIEFS
from souveraine.store.agent import tasks
from souveraine.store.background import beliefs as stored
from souveraine.store.background import pass_failures
from souveraine.store.conversation import exchanges
from souveraine_consciousness.asking import Unworkable
from souveraine_consciousness.guard import Guard
from souveraine_consciousness.passes.beliefs import upkeep
from souveraine_consciousness.passes.beliefs.sources import found_on_web, said_by_user
from souveraine_consciousness.passes.beliefs.weighing import Scales
from souveraine_consciousness.passes.definition import Job
from souveraine_consciousness.passes.failures import set_aside


async def handle(job: Job) -> None:
    backend, agent, [task] = job.backend, job.agent, job.tasks
    if not agent.flags(backend.settings).beliefs_enabled:
        return
    await require_policy(job)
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
            await set_aside(job, BELIEFS, f"the evidence in {source.id}", error)
        if count < len(sources):
            await backend.store.write(_keep_place, job, {"weighed": count, "learned": learned})
    await upkeep.fade(backend, agent)
    if learned:
        answered += await upkeep.forget(backend, agent, sources[0].id)
    await job.complete(lambda connection: stored.drop_answers(connection, agent.id, answered))


def _keep_place(connection: Connection, job: Job, details: dict[str, int]) -> None:
    tasks.keep_details(connection, job.lease, job.tasks[0], details)
    pass_failures.note_progress(connection, job.lease)


async def require_policy(job: Job) -> None:
    """While every action is stopped, the work is kept for later."""
    if fault := (await Guard.loaded(job.backend, job.agent.id, job.lease.name)).policy.fault:
        raise Stopped(fault)

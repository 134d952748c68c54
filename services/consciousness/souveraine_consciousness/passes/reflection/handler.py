"""Makes one reflection per job: drafts it, stores the draft, writes it and announces it."""

from souveraine.domain.inbox import thought_text
from souveraine.domain.passes import FACTS
from souveraine.store.agent import tasks
from souveraine.store.background import fact_jobs, pass_notes
from souveraine.v1.events_pb2 import Notice, Reflection
from souveraine_consciousness.common.inbox import Thought, post_thoughts
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.reflection.plan import Draft, make_draft
from souveraine_consciousness.passes.reflection.writes import write_reflection


async def handle(job: Job) -> None:
    task = job.tasks[0]
    if kept := task.details.get("draft"):
        draft = Draft.model_validate(kept)
    elif fresh := await make_draft(job):
        draft = fresh
        await job.backend.store.write(tasks.save_details, job.lease, task, {"draft": draft.model_dump()})
    else:
        return
    job.tasks = [covered for covered in job.tasks if covered.number <= draft.through]
    path = await write_reflection(job, task, draft.text)
    if draft.thought:
        note = [thought_text(draft.thought)]
        await job.backend.store.write(
            pass_notes.add_notes, job.agent.id, note, job.lease.cursor + 1, draft.through
        )
        await post_thoughts(job, task, [Thought(content=draft.thought, priority="low")])
    await job.complete(
        lambda connection: fact_jobs.queue_statements(connection, job.agent.id, draft.statements),
        notices=[Notice(reflection=Reflection(content=draft.text, path=path))],
    )
    await job.backend.bus.wake(job.agent.id, [FACTS.name])
    if job.more_waiting:
        await job.wake_again()

"""Tells the person at once what became of a reminder that they asked for, or what Aster needs to know.

Her thought says the same, but it may wait behind others, and it does not go to a chat channel.
"""

from contextlib import suppress

from sqlalchemy import Connection

from souveraine.core.notice_publisher import publish_notices
from souveraine.errors import NotFound
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.background import notices
from souveraine.store.conversation import history, runs
from souveraine.v1.events_pb2 import Notice
from souveraine_consciousness.common.confirmations import schedule_notice, tell_asker
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.aster.plan import Plan


async def confirm_reminders(job: Job, plan: Plan) -> None:
    steps = [step for step in plan.reminders if step.state != "needless"]
    if plan.confirmed or not steps:
        return

    def transaction(connection: Connection) -> tuple[list[Notice], list[str]]:
        lock_agent(connection, job.agent.id)
        saved = plan.model_dump() | {"confirmed": True}
        tasks.save_details(connection, job.lease, job.tasks[0], {"plan": saved})
        stored = notices.latest(connection, job.agent.id)
        new, senders = [], []
        for step in steps:
            # The conversation may have been deleted since.
            with suppress(NotFound):
                run = runs.get_run(connection, history.get_message(connection, step.source).run_id)
                senders += tell_asker(connection, run, step.outcome)
            if not any(n.created_at > step.asked_at and step.outcome in n.surfacing.content for n in stored):
                new.append(schedule_notice(step.source + step.outcome, step.outcome, step.conversation_id))
        return notices.add_notices(connection, job.agent.id, new), senders

    added, to_wake = await job.backend.store.write(transaction)
    await publish_notices(job.backend.bus, job.agent.id, added)
    await job.backend.bus.wake(job.agent.id, to_wake)

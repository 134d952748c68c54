"""Reviews a job's exchanges: asks the model, stores the plan, applies it and reports."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from souveraine.domain.memory_paths import file_path
from souveraine.domain.passes import ASTER
from souveraine.domain.text import clip
from souveraine.domain.times import parse_zone
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from souveraine.store.agent import tasks
from souveraine.store.agent.tasks import Task
from souveraine.store.conversation import exchanges as stored_exchanges
from souveraine.v1.memfs_pb2 import ACTOR_ASTER
from souveraine_consciousness.common.guard import Guard, require_policy
from souveraine_consciousness.common.inbox import Thought, post_thoughts
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import BadMaterial, ServerError, UnusableAnswer
from souveraine_consciousness.pass_runner.failures import set_aside
from souveraine_consciousness.passes.aster import report
from souveraine_consciousness.passes.aster.answer import Alert, Observation
from souveraine_consciousness.passes.aster.confirmation import confirm_reminders
from souveraine_consciousness.passes.aster.exchanges import Exchange, how_many_fit
from souveraine_consciousness.passes.aster.model_call import Reviewer
from souveraine_consciousness.passes.aster.plan import MAX_ROUNDS, Plan
from souveraine_consciousness.passes.aster.writes import carry_out

_FAILURES_BEFORE_ONE_BY_ONE = 2


async def handle(job: Job) -> None:
    plan = Plan.stored(saved) if (saved := job.tasks[0].details.get("plan")) else None
    if plan is None and not job.flags.n1_enabled:
        return
    if plan:
        job.tasks = [task for task in job.tasks if task.number <= plan.through]
    elif job.tasks[0].details.get("alone") or job.lease.failures >= _FAILURES_BEFORE_ONE_BY_ONE:
        del job.tasks[1:]
    await require_policy(job.backend, job.agent.id)
    exchanges = await job.backend.store.read(_exchanges_of, job.tasks)
    reviewer = await Reviewer.of(job)
    if plan is None:
        count = (
            1 if reviewer.form == "cautious" else how_many_fit(exchanges, reviewer.prompt.transcript_tokens)
        )
        del job.tasks[count:], exchanges[count:]
        plan = Plan(through=job.tasks[-1].number)
    elif reviewer.form == "cautious" and not (plan.settled or plan.rounds):
        del job.tasks[1:], exchanges[1:]
        plan.through = job.tasks[0].number
    await _PlanRunner(job, plan, reviewer, [each for each in exchanges if each.said]).run()


def _exchanges_of(connection: Connection, waiting: Sequence[Task]) -> list[Exchange]:
    return [Exchange(*stored_exchanges.ended_by(connection, task)) for task in waiting]


def _take_one_by_one(connection: Connection, job: Job) -> None:
    """Marks the tasks for separate review, so one bad exchange is not paid for again with each other."""
    for task in job.tasks:
        tasks.save_details(connection, job.lease, task, task.details | {"alone": True})


class _PlanRunner:
    """One attempt at a plan: alternates between asking the model and acting, until the plan is settled."""

    def __init__(self, job: Job, plan: Plan, reviewer: Reviewer, exchanges: Sequence[Exchange]) -> None:
        self._job = job
        self._plan = plan
        self._reviewer = reviewer
        self._exchanges = exchanges
        self._operation_id = job.operation_id(job.tasks[-1])

    async def run(self) -> None:
        plan = self._plan
        await self._act()
        while self._exchanges and not plan.settled:
            await self._ask_model()
            await self._act()
        if plan.steps or plan.misattributed or plan.promises or plan.alerts or plan.observations:
            await self._save()
            await self._report()

    async def _save(self) -> None:
        job = self._job
        await job.backend.store.write(
            tasks.save_details, job.lease, job.tasks[0], {"plan": self._plan.model_dump()}
        )

    async def _ask_model(self) -> None:
        job, plan = self._job, self._plan
        try:
            plan.take(await self._reviewer.review(self._exchanges, plan.progress), job.agent.config.timezone)
        except UnusableAnswer as error:
            if len(self._exchanges) > 1 and not plan.rounds and not isinstance(error, ServerError):
                await job.backend.store.write(_take_one_by_one, job)
                raise
            if not isinstance(error, BadMaterial):
                raise
            which = f"the exchange that begins with {self._exchanges[0].messages[0].id}"
            await set_aside(job, which, error)
            plan.observations.append(Observation(name="infrastructure", entry=f"Could not review {which}"))
            plan.settled = True

    async def _act(self) -> None:
        """Carries out the open steps, and settles the plan unless there are new findings for the model."""
        job, plan = self._job, self._plan
        if plan.rounds == plan.rounds_acted_on:
            return
        await carry_out(job, plan, self._operation_id, self._save)
        if plan.forgettings:
            # The next round must not see what has just been forgotten.
            exchanges = await job.backend.store.read(_exchanges_of, job.tasks)
            self._exchanges = [each for each in exchanges if each.said]
        problems = [step.outcome for step in plan.steps if step.state == "failed"] + plan.misattributed
        findings = [f"{problem}. Correct it, or leave it out." for problem in problems]
        findings += [step.outcome for step in plan.reminders if step.state == "needless" and step.outcome]
        new = [each for each in [*findings, *await self._file_asked_for()] if each not in plan.findings]
        plan.findings += new
        plan.rounds_acted_on = plan.rounds
        plan.settled = not new or plan.rounds >= MAX_ROUNDS or self._reviewer.form == "cautious"
        if not plan.settled:
            await self._save()

    async def _file_asked_for(self) -> list[str]:
        job = self._job
        if not self._plan.to_read:
            return []
        try:
            path = file_path(self._plan.to_read)
            memory = await job.backend.current_memory(job.agent)
            file = await memory.file(path)
            # Models often put a filler here, which is not worth a commit to the audit trail.
            if file:
                await Guard(job.backend, job.agent.id, ASTER.name).authorize([f"read:memory/{path}"])
        except (Invalid, NotFound, Forbidden):
            file = None
        if file is None:
            # She may have put off her operations for it. A filler such as "none" is not worth another call.
            named = self._plan.to_read
            return [f"{named} cannot be read. Decide without it."] if named.endswith(".md") else []
        return [f"You read {file.path}:\n{clip(file.body, self._reviewer.prompt.findings_tokens * 2 // 3)}"]

    async def _report(self) -> None:
        job, alerts = self._job, report.alerts(self._plan)
        now = datetime.now(parse_zone(job.agent.config.timezone))
        await job.backend.store.write(report.record_sources, job, self._plan)
        if alerts and self._exchanges:
            last = self._exchanges[-1].messages[0].id
            await job.backend.store.write(report.record_whispers, job, self._plan, last)
        if changes := report.ledger_changes(self._plan, now):
            try:
                await job.memory.subconscious.write(
                    changes, actor=ACTOR_ASTER, summary="Add to the ledgers", operation_id=self._operation_id
                )
            except (Forbidden, Invalid, TooLarge, Conflict) as error:
                alerts.append(Alert(text=f"Aster could not write her ledger: {error}", priority="medium"))
        if alerts:
            thoughts = [Thought(content=alert.text, priority=alert.priority) for alert in alerts]
            await post_thoughts(job, job.tasks[-1], thoughts)
        await confirm_reminders(job, self._plan)

"""Handles one task: enters its statements a batch at a time, and then tidies the facts."""

from datetime import datetime

from sqlalchemy import Connection

from souveraine.core.facts import edit_book, fact_room, load_book
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.core.policy.root_blocks import forbidden_system_scope
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.statements import Statement
from souveraine.domain.passes import ARCHIVIST, ASTER, REFLECTION
from souveraine.domain.times import parse_zone
from souveraine.errors import Invalid
from souveraine.store.agent import tasks
from souveraine.store.background import fact_jobs, pass_failures
from souveraine.v1.memfs_pb2 import ACTOR_SERVER
from souveraine_consciousness.common.facts.writes import apply_steps, authorize_changes
from souveraine_consciousness.common.guard import Guard, require_policy
from souveraine_consciousness.common.inbox import Thought, post_thoughts
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import BadMaterial
from souveraine_consciousness.pass_runner.failures import set_aside
from souveraine_consciousness.passes.facts import statements, tidy_up
from souveraine_consciousness.passes.facts.model_call import Keeper
from souveraine_consciousness.passes.facts.old_block import move_old_block
from souveraine_consciousness.passes.facts.plan import Plan, TidyUp

_PROBLEMS_SHOWN = 5


async def handle(job: Job) -> None:
    [task] = job.tasks
    policy = await require_policy(job.backend, job.agent.id)
    if saved := task.details.get("plan"):
        plan = Plan.model_validate(saved)
    else:
        queued = [Statement.model_validate(each) for each in task.details.get("statements", ())]
        wanted = await job.backend.store.read(fact_jobs.worth_entering, job.agent.id, queued)
        plan = Plan(statements=sorted(wanted, key=lambda statement: statement.source.stated_at))
    await _PlanRunner(job, policy, plan).run()


class _PlanRunner:
    """One attempt at a plan: alternates between asking the model and applying its answer."""

    def __init__(self, job: Job, policy: EffectivePolicy, plan: Plan) -> None:
        self._job = job
        self._policy = policy
        self._plan = plan
        self._zone = parse_zone(job.agent.config.timezone)

    async def run(self) -> None:
        job = self._job
        await move_old_block(job, self._policy, self._may_change)
        keeper, tokens = await Keeper.of(job), await fact_room(job.backend, job.agent)
        await self._apply()
        while await self._ask_about_statements(keeper) or await self._ask_to_tidy(keeper, tokens):
            await self._save()
            await self._apply()
        await self._archive(tokens)

    async def _ask_about_statements(self, keeper: Keeper) -> bool:
        """Returns whether there were any."""
        job, plan = self._job, self._plan
        waiting = await job.backend.store.read(fact_jobs.still_standing, plan.statements)
        if not waiting:
            plan.statements, plan.problems = [], []
            return False
        if keeper.cautious:
            batch, steps = waiting, statements.suggestions(waiting)
        else:
            batch, book = statements.next_batch(keeper, waiting), await self._book()
            path = statements.destination(book, self._zone, home_allowed=self._may_change(book.home))
            try:
                steps = await statements.judge(job, keeper, book, batch, plan.problems, path)
            except BadMaterial as error:
                await set_aside(job, _describe(batch), error)
                steps = []
        plan.statements = waiting[len(batch) :]
        plan.take(steps, batch)
        return True

    async def _ask_to_tidy(self, keeper: Keeper, tokens: int) -> bool:
        """Returns whether there was anything to ask."""
        job, plan, book = self._job, self._plan, await self._book()
        if plan.tidy_up is None:
            # An agent whose passes are all off pays for nothing that nobody asked for.
            wanted = plan.answers or any(one.enabled(job.flags) for one in (ASTER, REFLECTION, ARCHIVIST))
            plan.tidy_up = tidy_up.what_is_due(book, tokens, self._may_change) if wanted else TidyUp()
        due = plan.tidy_up
        if keeper.cautious:
            return False
        rating = (listing := tidy_up.next_listing(keeper, book, due.unrated, rating=True)).facts
        if not rating:
            if due.unreviewed is None:
                due.unreviewed = tidy_up.to_review(book) if due.review else []
            if len((listing := tidy_up.next_listing(keeper, book, due.unreviewed, rating=False)).facts) < 2:
                return bool(due.unreviewed)
        try:
            steps = await (
                tidy_up.rate(keeper, listing) if rating else tidy_up.review(keeper, listing, self._zone)
            )
        except BadMaterial as error:
            await set_aside(job, f"a list of {len(listing.facts)} facts", error)
            # One of them may be vital, and unrated they would be paid for again at every tidy-up.
            steps = tidy_up.rating_steps(listing, ["core"] * len(rating))
        plan.take(steps, [])
        return True

    async def _apply(self) -> None:
        job, plan = self._job, self._plan
        standing = await job.backend.store.read(fact_jobs.still_standing, plan.asked)
        if len(standing) < len(plan.asked):
            # Any operation may hold words of the statement that is gone, so the others are asked about again.
            plan.statements[:0], plan.steps = standing, []
        operation_id = f"{job.operation_id(job.tasks[0])}/{plan.answers}"
        guard = Guard(job.backend, job.agent.id, job.lease.name)
        await apply_steps(
            job.backend, job.agent, guard, plan.steps, operation_id, self._save, actor=ACTOR_SERVER
        )
        await self._follow_up()
        plan.steps, plan.asked = [], []

    async def _follow_up(self) -> None:
        """Has the model correct failed operations on statements once, and reports what is left."""
        job, plan = self._job, self._plan
        if refused := [step.outcome for step in plan.steps if step.state == "refused" and plan.asked]:
            await post_thoughts(job, job.tasks[0], [Thought(content=refused[0], priority="medium")])
        failed = [step.outcome for step in plan.steps if step.state == "failed" and plan.asked]
        if failed and not plan.problems:
            plan.statements[:0], plan.problems = plan.asked, failed[:_PROBLEMS_SHOWN]
        elif plan.asked:
            plan.problems = []
            if failed:
                await set_aside(job, _describe(plan.asked), Invalid("its operations could not be applied"))

    async def _archive(self, tokens: int) -> None:
        job, today = self._job, datetime.now(self._zone).date()
        guard = Guard(job.backend, job.agent.id, job.lease.name)

        async def edit(book: FactBook) -> int:
            moved = tidy_up.archive(book, tokens, today, self._may_change)
            await authorize_changes(guard, book)
            return len(moved)

        await edit_book(
            job.backend,
            job.agent,
            edit,
            actor=ACTOR_SERVER,
            summary=lambda count: f"Archive {count} facts to make room",
            policy=self._policy,
        )

    async def _save(self) -> None:
        job, [task] = self._job, self._job.tasks

        def save(connection: Connection) -> None:
            # The queued statements stay, since a forgetting drops the plan.
            tasks.save_details(connection, job.lease, task, task.details | {"plan": self._plan.model_dump()})
            pass_failures.record_progress(connection, job.lease)

        await job.backend.store.write(save)

    async def _book(self) -> FactBook:
        return await load_book(self._job.backend, self._job.agent, self._policy)

    def _may_change(self, path: str) -> bool:
        scope = f"write:memory/{path}"
        return self._policy.evaluate(scope).allowed and not forbidden_system_scope(self._policy, scope)


def _describe(batch: list[Statement]) -> str:
    """Names statements for the inbox, without quoting them."""
    return f"what was said from {batch[0].source.message_id} to {batch[-1].source.message_id}"

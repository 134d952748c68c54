"""Steps: finding, listing, timing and rating them. A step is one reply of the model."""

import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from souveraine.domain.ids import renamed_id
from souveraine.errors import NotFound
from souveraine.store.agent import agents
from souveraine.store.conversation import history, runs, step_feedback, timeline
from souveraine.store.conversation.runs import Run
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.steps import FeedbackBody, StepQuery, metrics_json, spans_json, step_json
from souveraine_gateway.usecases.context import RequestContext

_READ_AT_ONCE = 200


@dataclass(frozen=True)
class Step:
    agent_id: str
    reply: Message


async def find_step(context: RequestContext, step_id: str) -> Step:
    missing = NotFound(f"Step {step_id} not found")
    reply = await context.gateway.store.read_small(history.find_message, renamed_id("message", step_id))
    if reply is None or reply.role != ROLE_ASSISTANT:
        raise missing
    try:
        return Step((await context.conversation(reply.conversation_id))[0].id, reply)
    except NotFound:
        raise missing from None


async def show_step(context: RequestContext, step: Step) -> Json:
    feedback = await context.gateway.store.read_small(step_feedback.of_replies, [step.reply.id])
    return step_json(step.agent_id, step.reply, feedback[step.reply.id])


async def list_steps(
    context: RequestContext, query: StepQuery, page: Page, run: Run | None = None
) -> list[Json]:
    query = query.model_copy(update={"agent_id": context.narrowed(query.agent_id)})
    span, direction = query.span(context.caller.user_id, run), -1 if page.backwards else 1
    after, before = (cursor and renamed_id("message", cursor) for cursor in (page.after, page.before))
    wanted = page.offset + page.limit

    def read(connection: Connection) -> list[Json]:
        batch = replace(page, after=after, before=before, offset=0, limit=_READ_AT_ONCE)
        steps: list[Json] = []
        while len(steps) < wanted:
            replies = timeline.list_messages(connection, span, [ROLE_ASSISTANT], batch)[::direction]
            feedback = step_feedback.of_replies(connection, [reply.id for _, reply in replies])
            steps += filter(query.admits, (step_json(*each, feedback[each[1].id]) for each in replies))
            if len(replies) < batch.limit:
                break
            batch = batch.beyond(replies[-1][1].id)
        return steps[page.offset : wanted][::direction]

    return await context.gateway.store.read(read)


async def step_messages(context: RequestContext, step: Step) -> list[Message]:
    """The reply and the results of its calls."""
    return await context.gateway.store.read(timeline.step_of, step.reply)


async def give_feedback(context: RequestContext, step: Step, body: FeedbackBody) -> None:
    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, step.agent_id)
        reply_id = history.get_message(connection, step.reply.id).id
        old = step_feedback.of_replies(connection, [reply_id])[reply_id]
        step_feedback.save(connection, reply_id, body.applied_to(old))

    await context.gateway.store.write(transaction)


async def step_metrics(context: RequestContext, step: Step) -> Json:
    def read(connection: Connection) -> Json:
        stored = timeline.step_of(connection, step.reply)
        return metrics_json(step.agent_id, stored, timeline.storing_times(connection, stored))

    return await context.gateway.store.read(read)


async def run_spans(context: RequestContext, run: Run) -> list[Json]:
    def read(connection: Connection) -> list[Json]:
        output = runs.output_of(connection, run)
        return spans_json(run, output, timeline.storing_times(connection, output), time.time())

    return await context.gateway.store.read(read)

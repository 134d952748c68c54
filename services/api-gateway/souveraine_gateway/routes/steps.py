"""What runs did. A step is one reply of the model, and has that message's UUID."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Depends, Query
from sqlalchemy import Connection

from souveraine.domain.ids import renamed_id
from souveraine.domain.messages import total_usage
from souveraine.errors import NotFound
from souveraine.store.conversation import history, runs, timeline
from souveraine.store.conversation.runs import Run
from souveraine.store.conversation.timeline import Span
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.routes.history import HistoryQuery, messages_in
from souveraine_gateway.wire.common import Json, Moment, OrderedPaging, Paging, date
from souveraine_gateway.wire.messages import message_json
from souveraine_gateway.wire.usage import usage_json

router = new_router("runs")


class StepQuery(Paging):
    agent_id: str | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    model: str | None = None
    # No step has any of these.
    feedback: str | None = None
    has_feedback: bool = False
    tags: tuple[str, ...] = ()
    trace_ids: tuple[str, ...] = ()


class RunHistoryQuery(HistoryQuery):
    order: Literal["asc", "desc"] = "asc"


async def _owned_run(visit: Visiting, run_id: str) -> Run:
    return await visit.gateway.store.peek(runs.get_run, run_id, visit.caller.user_id)


async def _owned_step(visit: Visiting, step_id: str) -> tuple[str, Message]:
    missing = NotFound(f"Step {step_id} not found")
    reply = await visit.gateway.store.peek(history.find_message, renamed_id("message", step_id))
    if reply is None or reply.role != ROLE_ASSISTANT:
        raise missing
    try:
        return (await visit.conversation(reply.conversation_id))[0].id, reply
    except NotFound:
        raise missing from None


OwnedRun = Annotated[Run, Depends(_owned_run)]
OwnedStep = Annotated[tuple[str, Message], Depends(_owned_step)]


def step_json(agent_id: str, reply: Message) -> Json:
    return {
        "id": renamed_id("step", reply.id),
        "agent_id": agent_id,
        "run_id": reply.run_id or None,
        "created_at": date(reply.created_at),
        "model": reply.model or None,
        "status": "failed" if reply.failed else "success",
        "cached_input_tokens": reply.usage.cached_tokens,
        "reasoning_tokens": reply.usage.reasoning_tokens,
        **usage_json(reply.usage),
    }


@router.get("/runs/{run_id}/messages")
async def list_run_messages(
    visit: Visiting, run: OwnedRun, query: Annotated[RunHistoryQuery, Query()]
) -> list[Json]:
    return await messages_in(visit, Span(visit.caller.user_id, run=run), query)


@router.get("/runs/{run_id}/usage")
async def retrieve_run_usage(visit: Visiting, run: OwnedRun) -> Json:
    return usage_json(total_usage(await visit.gateway.store.read(runs.output_of, run)))


@router.get("/runs/{run_id}/steps")
async def list_run_steps(visit: Visiting, run: OwnedRun, query: Annotated[Paging, Query()]) -> list[Json]:
    return await visit.gateway.store.read(_steps, Span(visit.caller.user_id, run=run), query.page(100), None)


@router.get("/steps")
async def list_steps(visit: Visiting, query: Annotated[StepQuery, Query()]) -> list[Json]:
    if query.feedback or query.has_feedback or query.tags or query.trace_ids:
        return []
    start, end = (moment.timestamp() if moment else None for moment in (query.start_date, query.end_date))
    span = Span(visit.caller.user_id, query.agent_id, start=start, end=end)
    return await visit.gateway.store.read(_steps, span, query.page(), query.model)


@router.get("/steps/{step_id}")
async def retrieve_step(step: OwnedStep) -> Json:
    return step_json(*step)


@router.get("/steps/{step_id}/messages")
async def list_step_messages(
    visit: Visiting, step: OwnedStep, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    stored = await visit.gateway.store.read(timeline.step_of, step[1])
    page = paging.of([{"id": message.id, "stored": message} for message in stored])
    return [shown for item in page for shown in message_json(item["stored"])]


def _steps(connection: Connection, span: Span, page: Page, model: str | None) -> list[Json]:
    after, before = (cursor and renamed_id("message", cursor) for cursor in (page.after, page.before))
    page, direction = replace(page, after=after, before=before), -1 if page.backwards else 1
    steps: list[Json] = []
    while len(steps) < page.limit:
        replies = timeline.list_messages(connection, span, [ROLE_ASSISTANT], page)[::direction]
        steps += [step_json(*each) for each in replies if model in (None, each[1].model)]
        if len(replies) < page.limit:
            break
        page = page.beyond(replies[-1][1].id)
    return steps[: page.limit][::direction]

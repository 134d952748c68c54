"""Routes for what runs did. A step is one reply of the model, and has that message's UUID."""

from typing import Annotated

from fastapi import Depends, Query, Request

from souveraine.domain.messages import total_usage
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine_gateway.api.letta.history import history_page
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedRun
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.history import RunHistoryQuery
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.schemas.steps import FeedbackBody, StepQuery, provider_trace_json
from souveraine_gateway.schemas.usage import usage_json
from souveraine_gateway.usecases import history, runs, steps
from souveraine_gateway.usecases.steps import Step

router = new_router("runs")


async def _owned_step(context: Context, step_id: str) -> Step:
    return await steps.find_step(context, step_id)


OwnedStep = Annotated[Step, Depends(_owned_step)]


@router.get("/runs/{run_id}/messages")
async def list_run_messages(
    context: Context, request: Request, run: OwnedRun, query: Annotated[RunHistoryQuery, Query()]
) -> list[Json]:
    return await history.list_timeline(
        context, TimelineFilter(context.caller.user_id, run=run), query, history_page(request, query)
    )


@router.get("/runs/{run_id}/usage")
async def retrieve_run_usage(context: Context, run: OwnedRun) -> Json:
    return usage_json(total_usage(await runs.run_output(context, run)))


@router.get("/runs/{run_id}/steps")
async def list_run_steps(context: Context, run: OwnedRun, query: Annotated[Paging, Query()]) -> list[Json]:
    return await steps.list_steps(context, StepQuery(), query.page(100), run)


@router.get("/runs/{run_id}/trace")
async def retrieve_run_trace(
    context: Context, run: OwnedRun, limit: Annotated[int, Query(ge=1)] = 1000
) -> list[Json]:
    return (await steps.run_spans(context, run))[:limit]


@router.get("/steps")
async def list_steps(context: Context, query: Annotated[StepQuery, Query()]) -> list[Json]:
    return await steps.list_steps(context, context.in_project(query), query.page())


@router.get("/steps/{step_id}")
async def retrieve_step(context: Context, step: OwnedStep) -> Json:
    return await steps.show_step(context, step)


@router.get("/steps/{step_id}/metrics")
async def retrieve_step_metrics(context: Context, step: OwnedStep) -> Json:
    return await steps.step_metrics(context, step)


@router.get("/steps/{step_id}/trace")
async def retrieve_step_trace(step: OwnedStep) -> Json:
    return provider_trace_json(step.agent_id, step.reply)


@router.patch("/steps/{step_id}/feedback")
async def give_step_feedback(context: Context, step: OwnedStep, body: FeedbackBody) -> Json:
    await steps.give_feedback(context, step, body)
    return await steps.show_step(context, step)


@router.get("/steps/{step_id}/messages")
async def list_step_messages(context: Context, step: OwnedStep, paging: ListPaging) -> list[Json]:
    stored = await steps.step_messages(context, step)
    page = paging.of([{"id": message.id, "stored": message} for message in stored])
    return [shown for item in page for shown in message_json(item["stored"])]

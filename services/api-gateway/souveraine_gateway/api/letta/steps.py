"""Routes for what runs did. A step is one reply of the model, and has that message's UUID."""

from typing import Annotated

from fastapi import Depends, Query, Request

from souveraine.domain.messages import total_usage
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.api.letta.history import history_page
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedRun, new_router
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.history import RunHistoryQuery
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.schemas.runs import StepQuery, step_json
from souveraine_gateway.schemas.usage import usage_json
from souveraine_gateway.usecases import history, runs

router = new_router("runs")


async def _owned_step(context: Context, step_id: str) -> tuple[str, Message]:
    return await runs.find_step(context, step_id)


OwnedStep = Annotated[tuple[str, Message], Depends(_owned_step)]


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
    return await runs.list_steps(context, TimelineFilter(context.caller.user_id, run=run), query.page(100))


@router.get("/steps")
async def list_steps(context: Context, query: Annotated[StepQuery, Query()]) -> list[Json]:
    if query.feedback or query.has_feedback or query.tags or query.trace_ids:
        return []
    start, end = (moment.timestamp() if moment else None for moment in (query.start_date, query.end_date))
    span = TimelineFilter(context.caller.user_id, query.agent_id, start=start, end=end)
    return await runs.list_steps(context, span, query.page(), query.model)


@router.get("/steps/{step_id}")
async def retrieve_step(step: OwnedStep) -> Json:
    return step_json(*step)


@router.get("/steps/{step_id}/messages")
async def list_step_messages(context: Context, step: OwnedStep, paging: ListPaging) -> list[Json]:
    stored = await runs.step_messages(context, step[1])
    page = paging.of([{"id": message.id, "stored": message} for message in stored])
    return [shown for item in page for shown in message_json(item["stored"])]

"""Routes that list, retry, withdraw and stream runs."""

from typing import Annotated

from fastapi import Query, Request, Response

from souveraine_gateway.api.letta.responses import resumed_stream
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import ResumeBody
from souveraine_gateway.schemas.runs import RunQuery, run_json
from souveraine_gateway.usecases import runs

router = new_router("runs")


@router.get("/runs")
async def list_runs(context: Context, query: Annotated[RunQuery, Query()]) -> list[Json]:
    found = await runs.list_runs(context, query.wanted(), query.page(100))
    return [run_json(run) for run in found]


@router.get("/runs/{run_id}")
async def retrieve_run(context: Context, run_id: str) -> Json:
    return run_json(await context.run(run_id))


@router.post("/runs/{run_id}/retry")
async def retry_run(context: Context, run_id: str) -> Json:
    """Answers at once with the new run, which goes on where the failed one stopped."""
    return run_json(await runs.retry_run(context, run_id))


@router.post("/runs/{run_id}/withdraw")
async def withdraw_run(context: Context, run_id: str) -> Json:
    """Takes back the message of a failed run."""
    run = await context.run(run_id)
    return {"message_ids": await runs.withdraw_run(context, run)}


@router.post("/runs/{run_id}/stream")
async def stream_run(
    context: Context, request: Request, run_id: str, body: ResumeBody | None = None
) -> Response:
    """Replays what follows `starting_after`, then follows the run to its end."""
    run = await context.run(run_id)
    return await resumed_stream(context, request, run, body or ResumeBody())

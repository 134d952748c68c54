from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response
from sqlalchemy import Connection

from souveraine.core import runs as core_runs
from souveraine.store.conversation import failed_runs, runs
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.store.conversation.runs import Run, RunFilter, Status
from souveraine_gateway import sending
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.wire.common import Json, Paging
from souveraine_gateway.wire.inputs import ResumeBody
from souveraine_gateway.wire.runs import run_json

router = new_router("runs")


class RunQuery(Paging):
    agent_id: str | None = None
    agent_ids: tuple[str, ...] = ()
    conversation_id: str | None = None
    statuses: tuple[Status, ...] = ()
    stop_reason: str | None = None
    active: bool = False
    background: bool | None = None
    ascending: bool = False

    def wanted(self) -> RunFilter:
        agent_ids = [*self.agent_ids, *filter(None, [self.agent_id])]
        conversation_id = self.conversation_id
        if conversation_id == "default" and self.agent_id:
            conversation_id = default_conversation_id(self.agent_id)
        return RunFilter(
            agent_ids, conversation_id, self.statuses, self.stop_reason, self.active, self.background
        )


@router.get("/runs")
async def list_runs(visit: Visiting, query: Annotated[RunQuery, Query()]) -> list[Json]:
    page = replace(query.page(100), descending=False) if query.ascending else query.page(100)
    found = await visit.gateway.store.read(runs.list_runs, visit.caller.user_id, query.wanted(), page)
    return [run_json(run) for run in found]


@router.get("/runs/{run_id}")
async def retrieve_run(visit: Visiting, run_id: str) -> Json:
    return run_json(await visit.gateway.store.read(runs.get_run, run_id, visit.caller.user_id))


@router.post("/runs/{run_id}/retry")
async def retry_run(visit: Visiting, run_id: str) -> Json:
    """Answers at once with the new run, which goes on where the failed one stopped."""
    gateway = visit.gateway

    def transaction(connection: Connection) -> Run:
        failed = runs.get_run(connection, run_id, visit.caller.user_id)
        view: Json = failed.request.client_data | {"missed": []}
        request = failed.request.model_copy(update={"client_data": view})
        return core_runs.retry_run(connection, gateway.settings, failed, request)

    run = await gateway.store.write(transaction)
    await gateway.bus.request_run(run.id)
    gateway.hub.announce_news(run.agent_id)
    return run_json(run)


@router.post("/runs/{run_id}/withdraw")
async def withdraw_run(visit: Visiting, run_id: str) -> Json:
    """Takes back the message of a failed run."""
    run = await visit.gateway.store.read(runs.get_run, run_id, visit.caller.user_id)
    return {"message_ids": await visit.gateway.store.write(failed_runs.withdraw, run)}


@router.post("/runs/{run_id}/stream")
async def stream_run(visit: Visiting, run_id: str, body: ResumeBody | None = None) -> Response:
    """Replays what follows `starting_after`, then follows the run to its end."""
    run = await visit.gateway.store.read(runs.get_run, run_id, visit.caller.user_id)
    return await sending.attach(visit, run, body or ResumeBody())

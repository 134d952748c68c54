"""Routes that show the state of the background passes, and resume one."""

from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import passes

router = new_router("subconscious")


@router.get("/agents/{agent_id}/passes")
async def list_passes(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    return paging.of(await passes.list_passes(context, agent))


@router.post("/agents/{agent_id}/passes/{pass_name}/resume")
async def resume_pass(context: Context, agent: OwnedAgent, pass_name: str) -> Json:
    """Ends its rest or its pause, and clears its count of what was set aside."""
    return await passes.resume_pass(context, agent, pass_name)

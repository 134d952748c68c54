"""Routes for an agent's scheduled messages."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.schedules import NewSchedule, schedule_json
from souveraine_gateway.usecases import schedules

router = new_router("schedules")


@router.post("/agents/{agent_id}/schedule")
async def create_schedule(context: Context, agent: OwnedAgent, body: NewSchedule) -> Json:
    schedule = body.as_schedule()
    first = await schedules.create_schedule(context, agent, schedule)
    return {"id": schedule.name, "next_scheduled_at": first.isoformat()}


@router.get("/agents/{agent_id}/schedule")
async def list_schedules(
    context: Context, agent: OwnedAgent, after: str = "", limit: Annotated[int, Query(ge=1)] = 100
) -> Json:
    schedule_set, faults = await schedules.list_schedules(context, agent)
    following = [entry for entry in schedule_set.live if entry.schedule.name > after]
    return {
        "scheduled_messages": [schedule_json(agent, entry) for entry in following[:limit]],
        "has_next_page": len(following) > limit,
        "problems": [{"path": path, "problem": problem} for path, problem in faults.items()],
    }


@router.get("/agents/{agent_id}/schedule/{schedule_id}")
async def retrieve_schedule(context: Context, agent: OwnedAgent, schedule_id: str) -> Json:
    return schedule_json(agent, await schedules.get_schedule(context, agent, schedule_id))


@router.delete("/agents/{agent_id}/schedule/{schedule_id}")
async def delete_schedule(context: Context, agent: OwnedAgent, schedule_id: str) -> Json:
    await schedules.delete_schedule(context, agent, schedule_id)
    return {"success": True}

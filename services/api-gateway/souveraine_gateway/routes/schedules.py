from typing import Annotated

from fastapi import Query

from souveraine.core.schedules import addition, faults_of, first_time, read_agenda
from souveraine.domain.schedules import path_of
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.common import Json
from souveraine_gateway.wire.schedules import NewSchedule, schedule_json

router = new_router("schedules")


@router.post("/agents/{agent_id}/schedule")
async def create_schedule(visit: Visiting, agent: OwnedAgent, body: NewSchedule) -> Json:
    schedule = body.as_schedule()
    first = first_time(visit.gateway, agent, schedule)
    await _commit(visit, agent, f"Create {schedule.path}", await addition(visit.gateway, agent, schedule))
    return {"id": schedule.name, "next_scheduled_at": first.isoformat()}


@router.get("/agents/{agent_id}/schedule")
async def list_schedules(
    visit: Visiting, agent: OwnedAgent, after: str = "", limit: Annotated[int, Query(ge=1)] = 100
) -> Json:
    agenda = await read_agenda(visit.gateway, agent)
    faults = await visit.gateway.store.read(faults_of, agent, agenda)
    following = [entry for entry in agenda.live if entry.schedule.name > after]
    return {
        "scheduled_messages": [schedule_json(agent, entry) for entry in following[:limit]],
        "has_next_page": len(following) > limit,
        "problems": [{"path": path, "problem": problem} for path, problem in faults.items()],
    }


@router.get("/agents/{agent_id}/schedule/{schedule_id}")
async def retrieve_schedule(visit: Visiting, agent: OwnedAgent, schedule_id: str) -> Json:
    return schedule_json(agent, (await read_agenda(visit.gateway, agent)).named(schedule_id))


@router.delete("/agents/{agent_id}/schedule/{schedule_id}")
async def delete_schedule(visit: Visiting, agent: OwnedAgent, schedule_id: str) -> Json:
    path = path_of(schedule_id)
    await _commit(visit, agent, f"Delete {path}", Change(path=path, delete=True))
    return {"success": True}


async def _commit(visit: Visit, agent: Agent, summary: str, change: Change) -> None:
    await visit.gateway.memory(agent).write([change], actor=visit.actor, summary=summary)

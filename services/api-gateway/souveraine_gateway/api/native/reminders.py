"""Routes for schedules as forms have them. Letta's schedule route deletes one."""

from typing import Annotated

from fastapi import Query

from souveraine.domain.schedule_patterns import Pattern
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.reminders import NewReminder, ReminderUpdate, fired_json
from souveraine_gateway.usecases import reminders

router = new_router("schedules")


@router.get("/agents/{agent_id}/reminders")
async def list_reminders(context: Context, agent: OwnedAgent) -> Json:
    """Every schedule, soonest first, with its next times and how it last went."""
    return await reminders.list_reminders(context, agent)


@router.post("/agents/{agent_id}/reminders")
async def create_reminder(context: Context, agent: OwnedAgent, body: NewReminder) -> Json:
    return await reminders.create_reminder(context, agent, body)


@router.post("/agents/{agent_id}/reminders/preview")
async def preview_reminder(context: Context, agent: OwnedAgent, body: Pattern) -> Json:
    """The next times of a pattern. Nothing is saved."""
    return reminders.preview(context, agent, body)


@router.get("/agents/{agent_id}/reminders/{schedule_id}")
async def retrieve_reminder(context: Context, agent: OwnedAgent, schedule_id: str) -> Json:
    return await reminders.get_reminder(context, agent, schedule_id)


@router.patch("/agents/{agent_id}/reminders/{schedule_id}")
async def update_reminder(
    context: Context, agent: OwnedAgent, schedule_id: str, body: ReminderUpdate
) -> Json:
    """Rewords, moves, pauses or resumes a schedule."""
    return await reminders.update_reminder(context, agent, schedule_id, body)


@router.get("/fired-reminders")
async def list_fired_reminders(
    context: Context,
    agent_id: str | None = None,
    seconds: Annotated[int, Query(ge=1, le=reminders.MAX_FIRED_SECONDS)] = reminders.MAX_FIRED_SECONDS,
) -> list[Json]:
    """What the schedules of the caller's agents have said in the last `seconds`, newest first."""
    return list(map(fired_json, await reminders.list_fired(context, agent_id, seconds)))

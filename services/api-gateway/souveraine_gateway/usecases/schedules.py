"""An agent's schedules, which are files in its memory."""

from datetime import datetime

from souveraine.core.agent_schedules import change_to_add, first_time, read_schedule_set, schedule_problems
from souveraine.core.schedule_set import ScheduleEntry, ScheduleSet
from souveraine.domain.schedules import Schedule, path_of
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.usecases.callbacks import check_callback_url
from souveraine_gateway.usecases.context import RequestContext


async def create_schedule(context: RequestContext, agent: Agent, schedule: Schedule) -> datetime:
    """Returns when it will first fire."""
    first = first_time(context.gateway, agent, schedule)
    await check_callback_url(context, schedule.callback_url)
    change = await change_to_add(context.gateway, agent, schedule)
    await context.gateway.memory(agent).write(
        [change], actor=context.actor, summary=f"Create {schedule.path}"
    )
    return first


async def get_schedule(context: RequestContext, agent: Agent, name: str) -> ScheduleEntry:
    return (await read_schedule_set(context.gateway, agent)).named(name)


async def delete_schedule(context: RequestContext, agent: Agent, name: str) -> None:
    change = Change(path=path_of(name), delete=True)
    await context.gateway.memory(agent).write([change], actor=context.actor, summary=f"Delete {change.path}")


async def list_schedules(context: RequestContext, agent: Agent) -> tuple[ScheduleSet, dict[str, str]]:
    """The schedules, and by path what is wrong with any file."""
    schedule_set = await read_schedule_set(context.gateway, agent)
    return schedule_set, await context.gateway.store.read(schedule_problems, agent, schedule_set)

"""An agent's schedules, which are files in its memory."""

from datetime import datetime

from souveraine.core.agenda import Agenda, Entry
from souveraine.core.schedules import addition, faults_of, first_time, read_agenda
from souveraine.domain.schedules import Schedule, path_of
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.usecases.context import RequestContext


async def create_schedule(context: RequestContext, agent: Agent, schedule: Schedule) -> datetime:
    """Returns when it will first fire."""
    first = first_time(context.gateway, agent, schedule)
    change = await addition(context.gateway, agent, schedule)
    await context.gateway.memory(agent).write(
        [change], actor=context.actor, summary=f"Create {schedule.path}"
    )
    return first


async def get_schedule(context: RequestContext, agent: Agent, name: str) -> Entry:
    return (await read_agenda(context.gateway, agent)).named(name)


async def delete_schedule(context: RequestContext, agent: Agent, name: str) -> None:
    change = Change(path=path_of(name), delete=True)
    await context.gateway.memory(agent).write([change], actor=context.actor, summary=f"Delete {change.path}")


async def list_schedules(context: RequestContext, agent: Agent) -> tuple[Agenda, dict[str, str]]:
    """The schedules, and by path what is wrong with any file."""
    agenda = await read_agenda(context.gateway, agent)
    return agenda, await context.gateway.store.read(faults_of, agent, agenda)

"""Routes for kill switches and their metrics, and for resuming a stopped agent."""

from typing import Annotated

from fastapi import Depends, Query

from souveraine.store.agent.agents import Agent
from souveraine_gateway.http.dependencies import Context, OperatedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.kill_switches import Metrics, stop_json
from souveraine_gateway.usecases import kill_switches

router = new_router("constitution")


async def _own_or_stopped_agent(context: Context, agent_id: str) -> Agent:

    return await kill_switches.own_or_stopped_agent(context, agent_id)


OwnOrStoppedAgent = Annotated[Agent, Depends(_own_or_stopped_agent)]


@router.get("/stopped-agents")
async def list_stopped_agents(context: Context, paging: Annotated[Paging, Query()]) -> list[Json]:
    """Every user's paused and halted agents, for operators."""

    return [
        {"id": agent.id, "name": agent.name, "user": agent.user} | stop_json(agent.stop)
        for agent in await kill_switches.stopped_agents(context, paging.page(100))
    ]


@router.get("/agents/{agent_id}/kill-switches")
async def retrieve_switches(context: Context, agent: OwnOrStoppedAgent) -> Json:
    return await kill_switches.kill_switch_report(context, agent)


@router.post("/agents/{agent_id}/metrics")
async def post_metrics(context: Context, agent: OperatedAgent, body: Metrics) -> Json:
    """A value holds until the next one is posted."""

    await kill_switches.post_metrics(context, agent, body.root)
    return await retrieve_switches(context, agent)


@router.post("/agents/{agent_id}/resume")
async def resume_agent(context: Context, agent: OwnOrStoppedAgent) -> Json:
    """A switch whose condition still holds trips again at once, which the answer shows."""

    await kill_switches.resume_agent(context, agent)
    return await retrieve_switches(context, agent)

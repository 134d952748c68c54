"""An agent's kill switches, the metrics that they watch, and resuming the agents that they stopped."""

from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field, RootModel
from sqlalchemy import Connection

from souveraine.core.policy import kill_switches
from souveraine.core.policy.metrics import BUILT_IN, measure
from souveraine.errors import Invalid, NotFound
from souveraine.settings import Settings
from souveraine.store.agent.agents import Agent, get_agent, lock_agent
from souveraine.store.policy import kill_switches as trips
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.operators import OperatedAgent, require_operator
from souveraine_gateway.wire.common import Json, Paging, date

router = new_router("constitution")

MAX_METRICS = 100

MetricName = Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_.]{0,99}$")]
MetricValue = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Metrics(RootModel[Annotated[dict[MetricName, MetricValue], Field(max_length=MAX_METRICS)]]):
    """Values by name."""


async def _own_or_stopped_agent(visit: Visiting, agent_id: str) -> Agent:
    """An operator also reaches another user's agent, for as long as it is stopped."""
    if visit.caller.operator:
        with suppress(NotFound):
            if (agent := await visit.gateway.store.peek(get_agent, agent_id)).stop:
                return agent
    return await visit.agent(agent_id)


OwnOrStoppedAgent = Annotated[Agent, Depends(_own_or_stopped_agent)]


@router.get("/stopped-agents")
async def list_stopped_agents(visit: Visiting, paging: Annotated[Paging, Query()]) -> list[Json]:
    """Every user's paused and halted agents, for operators."""
    require_operator(visit)
    return [
        {"id": agent.id, "name": agent.name, "user": agent.user} | _state_json(agent.stop)
        for agent in await visit.gateway.store.read(trips.stopped_agents, paging.page(100))
    ]


@router.get("/agents/{agent_id}/kill-switches")
async def retrieve_switches(visit: Visiting, agent: OwnOrStoppedAgent) -> Json:
    return await visit.gateway.store.read(_switches_json, visit.gateway.settings, agent.id)


@router.post("/agents/{agent_id}/metrics")
async def post_metrics(visit: Visiting, agent: OperatedAgent, body: Metrics) -> Json:
    """A value holds until the next one is posted."""

    def post(connection: Connection) -> None:
        lock_agent(connection, agent.id)
        if measured := sorted(body.root.keys() & BUILT_IN):
            raise Invalid(f"the server measures {measured[0]} itself")
        if len(body.root | trips.metrics(connection, agent.id)) > MAX_METRICS:
            raise Invalid(f"an agent may have {MAX_METRICS} posted metrics")
        trips.post_metrics(connection, agent.id, body.root)

    await visit.gateway.store.write(post)
    await kill_switches.check_switches(visit.gateway, agent.id)
    return await retrieve_switches(visit, agent)


@router.post("/agents/{agent_id}/resume")
async def resume_agent(visit: Visiting, agent: OwnOrStoppedAgent) -> Json:
    """A switch whose condition still holds trips again at once, which the answer shows."""
    require_operator(visit)
    await visit.gateway.store.write(kill_switches.resume, visit.gateway.settings, agent.id, visit.caller)
    await kill_switches.check_switches(visit.gateway, agent.id)
    return await retrieve_switches(visit, agent)


def _state_json(stop: dict[str, str] | None) -> Json:
    return {
        "state": kill_switches.STOPPED[stop["action"]] if stop else "running",
        "reason": stop["reason"] if stop else None,
    }


def _switches_json(connection: Connection, settings: Settings, agent_id: str) -> Json:
    return _state_json(get_agent(connection, agent_id).stop) | {
        "tripped": [
            {"name": t.name, "action": t.action, "reason": t.reason, "tripped_at": date(t.tripped_at)}
            for t in trips.tripped(connection, agent_id)
        ],
        "metrics": measure(connection, settings, agent_id, BUILT_IN),
    }

"""How each background pass is doing, and resuming one."""

from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection

from souveraine.domain.passes import PASSES
from souveraine.errors import NotFound
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.background import pass_failures
from souveraine_gateway.context import Gateway, OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json, OrderedPaging
from souveraine_gateway.wire.passes import pass_json

router = new_router("subconscious")
_LISTED = [one for one in PASSES if one.listed]


@router.get("/agents/{agent_id}/passes")
async def list_passes(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    return paging.of(await _passes(visit.gateway, agent))


@router.post("/agents/{agent_id}/passes/{pass_name}/resume")
async def resume_pass(visit: Visiting, agent: OwnedAgent, pass_name: str) -> Json:
    """Ends its rest or its pause, and clears its count of what was set aside."""
    if pass_name not in (names := [one.name for one in _LISTED]):
        raise NotFound(f"Pass {pass_name} not found; there are {', '.join(names)}")

    def resume(connection: Connection) -> None:
        pass_failures.resume(connection, agent.id, pass_name)
        pass_failures.clear_set_aside(connection, agent.id, pass_name)

    await visit.gateway.store.write(resume)
    await visit.gateway.bus.wake(agent.id, [pass_name])
    return (await _passes(visit.gateway, agent))[names.index(pass_name)]


async def _passes(gateway: Gateway, agent: Agent) -> list[Json]:
    switches = agent.flags(gateway.settings)
    states = await gateway.store.read(tasks.pass_states, agent.id, [one.name for one in _LISTED])
    return [
        pass_json(state, enabled=one.enabled(switches)) for one, state in zip(_LISTED, states, strict=True)
    ]

"""The state of an agent's background passes, and resuming one."""

from sqlalchemy import Connection

from souveraine.domain.passes import PASSES
from souveraine.errors import NotFound
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.background import pass_failures
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.passes import pass_json
from souveraine_gateway.usecases.context import RequestContext

_LISTED = [one for one in PASSES if one.listed]


async def resume_pass(context: RequestContext, agent: Agent, pass_name: str) -> Json:
    """Ends the pass's rest or pause, and returns its state."""
    if pass_name not in (names := [one.name for one in _LISTED]):
        raise NotFound(f"Pass {pass_name} not found; there are {', '.join(names)}")

    def resume(connection: Connection) -> None:
        pass_failures.resume(connection, agent.id, pass_name)
        pass_failures.clear_set_aside(connection, agent.id, pass_name)

    await context.gateway.store.write(resume)
    await context.gateway.bus.wake(agent.id, [pass_name])
    return (await list_passes(context, agent))[names.index(pass_name)]


async def list_passes(context: RequestContext, agent: Agent) -> list[Json]:
    flags = agent.flags(context.settings)
    states = await context.gateway.store.read(tasks.pass_states, agent.id, [one.name for one in _LISTED])
    return [pass_json(state, enabled=one.enabled(flags)) for one, state in zip(_LISTED, states, strict=True)]

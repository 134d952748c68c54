"""An agent's kill switches, the metrics that they watch, and resuming an agent that they stopped."""

from contextlib import suppress

from sqlalchemy import Connection

from souveraine.core.policy import kill_switches
from souveraine.core.policy.kill_switch_metrics import BUILT_IN, measure
from souveraine.errors import Invalid, NotFound
from souveraine.settings import Settings
from souveraine.store.agent.agents import Agent, get_agent, lock_agent
from souveraine.store.db.paging import Page
from souveraine.store.policy import kill_switch_state
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.kill_switches import MAX_METRICS, stop_json
from souveraine_gateway.usecases.context import RequestContext


async def own_or_stopped_agent(context: RequestContext, agent_id: str) -> Agent:
    """An operator also reaches another user's agent, for as long as it is stopped."""
    if context.caller.operator:
        with suppress(NotFound):
            if (agent := await context.gateway.store.read_small(get_agent, agent_id)).stop:
                return agent
    return await context.agent(agent_id)


async def stopped_agents(context: RequestContext, page: Page) -> list[kill_switch_state.StoppedAgent]:
    context.require_operator()
    return await context.gateway.store.read(kill_switch_state.stopped_agents, page)


async def kill_switch_report(context: RequestContext, agent: Agent) -> Json:
    """The agent's state, its tripped switches and its metrics."""
    return await context.gateway.store.read(_report, context.settings, agent.id)


async def post_metrics(context: RequestContext, agent: Agent, values: dict[str, float]) -> None:
    context.require_operator()

    def post(connection: Connection) -> None:
        lock_agent(connection, agent.id)
        if measured := sorted(values.keys() & BUILT_IN):
            raise Invalid(f"the server measures {measured[0]} itself")
        if len(values | kill_switch_state.metrics(connection, agent.id)) > MAX_METRICS:
            raise Invalid(f"an agent may have {MAX_METRICS} posted metrics")
        kill_switch_state.post_metrics(connection, agent.id, values)

    await context.gateway.store.write(post)
    await kill_switches.check_switches(context.gateway, agent.id)


async def resume_agent(context: RequestContext, agent: Agent) -> None:
    context.require_operator()
    await context.gateway.store.write(kill_switches.resume, context.settings, agent.id, context.caller)
    await kill_switches.check_switches(context.gateway, agent.id)


def _report(connection: Connection, settings: Settings, agent_id: str) -> Json:
    return stop_json(get_agent(connection, agent_id).stop) | {
        "tripped": [
            {"name": t.name, "action": t.action, "reason": t.reason, "tripped_at": date(t.tripped_at)}
            for t in kill_switch_state.list_tripped(connection, agent_id)
        ],
        "metrics": measure(connection, settings, agent_id, BUILT_IN),
    }

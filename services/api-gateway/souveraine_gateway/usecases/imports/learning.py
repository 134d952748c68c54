"""Learning facts from imported history: its likely cost, its start, its progress and its end."""

from sqlalchemy import Connection

from souveraine.domain.imports.learning import estimate
from souveraine.domain.passes import FACTS, LEARNING
from souveraine.errors import Conflict
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.background import pass_failures
from souveraine.store.imports import unlearned
from souveraine.v1.bifrost_pb2 import TIER_STRUCTURED, ModelChoice
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext

_PASSES = [LEARNING.name, FACTS.name]


async def get_learning(context: RequestContext, agent: Agent) -> Json:
    """The estimate covers every imported message that has not been learned from. It asks no model."""
    backend = context.gateway
    choice = ModelChoice(handle=agent.config.model.handle or "", tier=TIER_STRUCTURED)
    model = await backend.peers.bifrost.Describe(choice)
    messages, tokens = await backend.store.read(unlearned.size, agent.id)
    likely = estimate(messages, tokens, model.context_window)
    dollars = (likely.input_tokens * model.input_price + likely.output_tokens * model.output_price) / 1e6
    cost = {"model": model.handle, "messages": messages, **vars(likely)}
    return await backend.store.read(_progress, agent.id) | {
        "estimate": cost | {"dollars": round(dollars, 6) if model.priced else None}
    }


async def start_learning(context: RequestContext, agent: Agent, max_messages: int | None) -> Json:
    """Also resumes a learning that rests or is paused after failures."""
    store = context.gateway.store

    def start(connection: Connection) -> None:
        lock_agent(connection, agent.id)
        messages, _ = unlearned.size(connection, agent.id)
        if max_messages is not None and messages > max_messages:
            raise Conflict("more has been imported since the cost was shown: look at the new cost first")
        if messages:
            unlearned.place_order(connection, agent.id, messages)
        for name in _PASSES:
            pass_failures.resume(connection, agent.id, name)

    await store.write(start)
    await context.gateway.bus.wake(agent.id, _PASSES)
    return await get_learning(context, agent)


async def stop_learning(context: RequestContext, agent: Agent) -> Json:
    def stop(connection: Connection) -> None:
        lock_agent(connection, agent.id)
        unlearned.cancel_order(connection, agent.id)
        pass_failures.resume(connection, agent.id, LEARNING.name)

    await context.gateway.store.write(stop)
    return await get_learning(context, agent)


def _progress(connection: Connection, agent_id: str) -> Json:
    order = unlearned.get_order(connection, agent_id)
    left, _ = unlearned.size(connection, agent_id, order.before_number)
    states = own, _ = tasks.pass_states(connection, agent_id, _PASSES)
    is_busy = bool(order.messages and own.lag)
    errors = [state.last_error for state in states if is_busy and state.last_error]
    if not is_busy:
        status = "done" if order.messages and not left else "idle"
    else:
        status = "paused" if any(state.paused for state in states) else "waiting" if errors else "learning"
    return {
        "status": status,
        "progress": max(0, 1 - left / order.messages) if order.messages else 0,
        "error": errors[0] if errors else None,
        "set_aside": sum(state.set_aside for state in states) if order.messages else 0,
    }

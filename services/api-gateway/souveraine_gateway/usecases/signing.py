"""Signing with an agent's key, which never leaves memfs."""

from souveraine.store.agent.agents import Agent
from souveraine_gateway.usecases.context import RequestContext


async def sign(context: RequestContext, agent: Agent, message: str) -> bytes:
    return await context.gateway.memory(agent).sign(message)

"""What an agent has spent."""

import time

from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent
from souveraine_gateway.usecases.context import RequestContext


async def daily_usage(
    context: RequestContext, agent: Agent, days: int
) -> list[tuple[int, str, str, usage.Counts]]:
    """Rows of day number, purpose, model and counts, for the last `days` days in UTC."""
    first_day = int(time.time() // usage.DAY_SECONDS) - days + 1
    return await context.gateway.store.read(usage.by_day, agent.id, first_day)

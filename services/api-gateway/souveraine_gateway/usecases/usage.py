"""What agents have spent."""

import time

from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent
from souveraine_gateway.usecases.context import RequestContext


async def daily_usage(
    context: RequestContext, agent: Agent, days: int
) -> list[tuple[int, str, str, usage.Counts]]:
    """Rows of day number, purpose, model and counts, for the last `days` days in UTC."""
    return await context.gateway.store.read(usage.by_day, agent.id, _first_day(days))


async def spending(context: RequestContext, days: int, *, of_everyone: bool) -> list[usage.Spending]:
    if of_everyone:
        context.require_operator()
    user_id = None if of_everyone else context.caller.user_id
    return await context.gateway.store.read(usage.spending, user_id, _first_day(days))


def _first_day(days: int) -> int:
    return int(time.time() // usage.DAY_SECONDS) - days + 1

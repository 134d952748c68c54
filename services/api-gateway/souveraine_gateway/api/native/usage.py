"""The route that shows an agent's usage by day."""

from datetime import date, timedelta
from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent, new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import usage

router = new_router("usage")


@router.get("/agents/{agent_id}/usage")
async def retrieve_usage(
    context: Context, agent: OwnedAgent, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> list[Json]:
    """A row for each day, in UTC, purpose and model that had any use. Oldest first."""

    return [
        {
            "day": str(date(1970, 1, 1) + timedelta(day)),
            "purpose": purpose,
            "model": model or None,
            "total_tokens": counts.tokens,
            "dollars": None if 0 < counts.unpriced_calls == counts.model_calls else counts.dollars,
            "estimated": counts.estimated_calls > 0,
            **{name: count for name, count in vars(counts).items() if name != "microdollars"},
        }
        for day, purpose, model, counts in await usage.daily_usage(context, agent, days)
    ]

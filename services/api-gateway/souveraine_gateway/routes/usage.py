import time
from datetime import date, timedelta
from typing import Annotated

from fastapi import Query

from souveraine.store import usage
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json

router = new_router("usage")


@router.get("/agents/{agent_id}/usage")
async def retrieve_usage(
    visit: Visiting, agent: OwnedAgent, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> list[Json]:
    """A row for each day, in UTC, and purpose that had any use. Oldest first."""
    first_day = int(time.time() // usage.DAY_SECONDS) - days + 1
    return [
        {
            "day": str(date(1970, 1, 1) + timedelta(day)),
            "purpose": purpose,
            "total_tokens": counts.tokens,
            **vars(counts),
        }
        for day, purpose, counts in await visit.gateway.store.read(usage.by_day, agent.id, first_day)
    ]

"""Routes that show usage by day."""

from datetime import date, timedelta
from typing import Annotated

from fastapi import Query

from souveraine.store.account.usage import Counts, Spending
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import usage

router = new_router("usage")

Days = Annotated[int, Query(ge=1, le=366)]


@router.get("/agents/{agent_id}/usage")
async def retrieve_usage(context: Context, agent: OwnedAgent, days: Days = 30) -> list[Json]:
    """A row for each day, in UTC, purpose and model that had any use. Oldest first."""

    return [
        {"day": _date(day), "purpose": purpose} | _spent_json(model, counts)
        for day, purpose, model, counts in await usage.daily_usage(context, agent, days)
    ]


@router.get("/usage")
async def list_own_spending(context: Context, days: Days = 30) -> list[Json]:
    """A row for each day, in UTC, agent and model of the caller's. Oldest first."""
    return [*map(_spending_json, await usage.spending(context, days, of_everyone=False))]


@router.get("/server/usage")
async def list_all_spending(context: Context, days: Days = 30) -> list[Json]:
    """The same for every user, for operators."""
    return [*map(_spending_json, await usage.spending(context, days, of_everyone=True))]


def _spending_json(row: Spending) -> Json:
    whose = {"day": _date(row.day), "user": row.user, "agent_id": row.agent_id, "agent_name": row.agent_name}
    return whose | _spent_json(row.model, row.counts)


def _spent_json(model: str, counts: Counts) -> Json:
    return {
        "model": model or None,
        "total_tokens": counts.tokens,
        "dollars": None if 0 < counts.unpriced_calls == counts.model_calls else counts.dollars,
        "estimated": counts.estimated_calls > 0,
        **{name: count for name, count in vars(counts).items() if name != "microdollars"},
    }


def _date(day: int) -> str:
    return str(date(1970, 1, 1) + timedelta(day))

"""Routes for what an agent sends to channels and callbacks."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.deliveries import DeliveryQuery
from souveraine_gateway.usecases import callbacks, deliveries

router = new_router("deliveries")


@router.get("/agents/{agent_id}/deliveries")
async def list_deliveries(
    context: Context, agent: OwnedAgent, query: Annotated[DeliveryQuery, Query()]
) -> list[Json]:
    return await deliveries.list_deliveries(context, agent, query)


@router.post("/agents/{agent_id}/deliveries/{delivery_id}/retry")
async def retry_delivery(context: Context, agent: OwnedAgent, delivery_id: str) -> Json:
    """Tries one that waits or has failed again now."""
    return await deliveries.retry_delivery(context, agent, delivery_id)


@router.delete("/agents/{agent_id}/deliveries/{delivery_id}")
async def drop_delivery(context: Context, agent: OwnedAgent, delivery_id: str) -> Json:
    await deliveries.drop_delivery(context, agent, delivery_id)
    return {"success": True}


@router.get("/callback-secret")
async def retrieve_callback_secret(context: Context) -> Json:
    """The key that signs the callbacks of the caller's agents."""
    return {"secret": callbacks.callback_secret(context.settings, context.caller.user_id)}

"""An agent's deliveries: listing, retrying and dropping them."""

from souveraine.store.agent.agents import Agent
from souveraine.store.channels import deliveries, outbox
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.deliveries import DeliveryQuery, delivery_json
from souveraine_gateway.usecases.context import RequestContext


async def list_deliveries(context: RequestContext, agent: Agent, query: DeliveryQuery) -> list[Json]:
    store = context.gateway.store
    found = await store.read(
        deliveries.list_deliveries, agent.id, query.status, query.channel_id, query.page()
    )
    quiet = await store.read(deliveries.quiet_channels, agent)
    return [delivery_json(delivery, quiet) for delivery in found]


async def retry_delivery(context: RequestContext, agent: Agent, delivery_id: str) -> Json:
    store = context.gateway.store
    delivery = await store.write(deliveries.retry, agent.id, delivery_id)
    sender = outbox.wake_name(delivery.channel_id) if delivery.channel_id else outbox.CALLBACKS
    await context.gateway.bus.wake(agent.id, [sender])
    return delivery_json(delivery, await store.read(deliveries.quiet_channels, agent))


async def drop_delivery(context: RequestContext, agent: Agent, delivery_id: str) -> None:
    await context.gateway.store.write(deliveries.drop, agent.id, delivery_id)

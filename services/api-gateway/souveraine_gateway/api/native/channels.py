"""Routes for an agent's channels. None gives a token back."""

from typing import Annotated

from fastapi import Depends

from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.channels import ChannelUpdate, NewChannel, channel_json
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import channels

router = new_router("channels")


async def _owned_channel(context: Context, agent: OwnedAgent, channel_id: str) -> ChannelRecord:
    return await channels.get_channel(context, agent, channel_id)


OwnedChannel = Annotated[ChannelRecord, Depends(_owned_channel)]


@router.get("/agents/{agent_id}/channels")
async def list_channels(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    return paging.of([channel_json(record) for record in await channels.list_channels(context, agent)])


@router.post("/agents/{agent_id}/channels")
async def create_channel(context: Context, agent: OwnedAgent, body: NewChannel) -> Json:
    """Proves the token, and gives the `pairing_code` that the person sends as `/start CODE`."""
    return channel_json(*await channels.create_channel(context, agent, body))


@router.get("/agents/{agent_id}/channels/{channel_id}")
async def retrieve_channel(channel: OwnedChannel) -> Json:
    return channel_json(channel)


@router.patch("/agents/{agent_id}/channels/{channel_id}")
async def update_channel(context: Context, channel: OwnedChannel, body: ChannelUpdate) -> Json:
    """Changes its quiet hours, or its token for another of the same bot."""
    return channel_json(await channels.update_channel(context, channel, body))


@router.post("/agents/{agent_id}/channels/{channel_id}/pairing-code")
async def renew_pairing_code(context: Context, channel: OwnedChannel) -> Json:
    """Whoever sends the new code takes the paired person's place."""
    return channel_json(*await channels.renew_pairing(context, channel))


@router.post("/agents/{agent_id}/channels/{channel_id}/unpair")
async def unpair_channel(context: Context, channel: OwnedChannel) -> Json:
    """Nobody gets through until a new code is used. What waited, in either direction, is not passed on."""
    return channel_json(await channels.unpair(context, channel))


@router.delete("/agents/{agent_id}/channels/{channel_id}")
async def delete_channel(context: Context, channel: OwnedChannel) -> Json:
    """What has yet to be sent through it, or passed on from it, goes too."""
    await channels.delete_channel(context, channel)
    return {"id": channel.id, "deleted": True}

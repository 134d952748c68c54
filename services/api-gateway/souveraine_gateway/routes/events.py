"""The long-lived streams of all that an agent or one of its conversations does."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response

from souveraine.store.agent.agents import Agent
from souveraine.store.background import notices
from souveraine_gateway.auth import Authenticator
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.streaming.cursor import parse_cursor
from souveraine_gateway.streaming.responses import event_stream
from souveraine_gateway.streaming.watcher import Watcher, starting_point
from souveraine_gateway.wire.common import Json, OrderedPaging
from souveraine_gateway.wire.notices import bandwidth_for, notice_json

router = new_router("events")


@router.get("/agents/{agent_id}/events")
async def agent_events(visit: Visiting, agent: OwnedAgent, after: str | None = None) -> Response:
    return await _events(visit, agent, None, after)


@router.get("/conversations/{conversation_id}/events")
async def conversation_events(
    visit: Visiting, conversation_id: str, agent_id: str | None = None, after: str | None = None
) -> Response:
    agent, conversation = await visit.conversation(conversation_id, agent_id)
    return await _events(visit, agent, conversation.id, after)


@router.get("/agents/{agent_id}/notices")
async def list_notices(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    """The background's latest frames, oldest first, for a client that was not there to get them."""
    bandwidth = bandwidth_for(visit.gateway.settings, visit.request.headers, "high")
    kept = await visit.gateway.store.read(notices.latest, agent.id)
    return paging.of([shown for notice in kept if (shown := notice_json(agent.id, notice, bandwidth))])


async def _events(visit: Visit, agent: Agent, conversation_id: str | None, after: str | None) -> Response:
    gateway, headers = visit.gateway, visit.request.headers
    bandwidth = bandwidth_for(gateway.settings, headers, agent.flags(gateway.settings).sensorium_bandwidth)
    # A browser that reconnects repeats its first URL, so the header is the newer of the two.
    last_seen = headers.get("last-event-id") or after
    cursor = await gateway.store.read(
        starting_point, agent.id, parse_cursor(last_seen) if last_seen else None
    )
    watcher = Watcher(gateway, agent.id, conversation_id, bandwidth, cursor)
    events = watcher.events(partial(Authenticator(gateway).identify, headers))
    return event_stream(gateway, events, pings=False, run_id=None)

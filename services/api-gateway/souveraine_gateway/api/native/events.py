"""Routes that stream everything that an agent does, and list its notices."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from fastapi import Request, Response

from souveraine.store.agent.agents import Agent
from souveraine_gateway.http.auth import Authenticator
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent, requested_bandwidth
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sse import event, event_stream
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.streams.watcher import Event
from souveraine_gateway.usecases import events
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.turns import agent_bandwidth

router = new_router("events")


@router.get("/agents/{agent_id}/events")
async def agent_events(
    context: Context, request: Request, agent: OwnedAgent, after: str | None = None
) -> Response:
    return await _events(context, request, agent, None, after)


@router.get("/conversations/{conversation_id}/events")
async def conversation_events(
    context: Context,
    request: Request,
    conversation_id: str,
    agent_id: str | None = None,
    after: str | None = None,
) -> Response:
    agent, conversation = await context.conversation(conversation_id, agent_id)
    return await _events(context, request, agent, conversation.id, after)


@router.get("/agents/{agent_id}/notices")
async def list_notices(
    context: Context, request: Request, agent: OwnedAgent, paging: ListPaging
) -> list[Json]:
    """The background's latest frames, oldest first, for a client that was not there to get them."""
    return paging.of(await events.list_notices(context, agent, requested_bandwidth(request) or "high"))


async def _events(
    context: RequestContext, request: Request, agent: Agent, conversation_id: str | None, after: str | None
) -> Response:
    bandwidth = agent_bandwidth(context, agent, requested_bandwidth(request))
    # A browser that reconnects repeats its first URL, so the header is the newer of the two.
    last_seen = request.headers.get("last-event-id") or after
    check_key = partial(Authenticator(request.app.state.gateway).identify, request.headers)
    batches = await events.watch_agent(context, agent, conversation_id, bandwidth, last_seen, check_key)
    return event_stream(context, _encoded(batches), pings=False, run_id=None)


async def _encoded(batches: AsyncGenerator[list[Event], None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(batches):
        async for batch in batches:
            yield b"".join(f"id: {id_}\n".encode() + event(message, named=False) for id_, message in batch)

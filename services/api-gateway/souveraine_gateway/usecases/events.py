"""What an agent does, for a client that is not sending: live events, and stored notices."""

from collections.abc import AsyncGenerator, Awaitable, Callable

from souveraine.settings.flags import Bandwidth
from souveraine.store.agent.agents import Agent
from souveraine.store.background import notices
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.notices import allowed_bandwidth, notice_json
from souveraine_gateway.streams.cursor import parse_cursor
from souveraine_gateway.streams.watcher import AgentWatcher, Event, starting_point
from souveraine_gateway.usecases.context import RequestContext


async def watch_agent(
    context: RequestContext,
    agent: Agent,
    conversation_id: str | None,
    bandwidth: Bandwidth,
    last_event_id: str | None,
    check_key: Callable[[], Awaitable[object]],
) -> AsyncGenerator[list[Event], None]:
    """The events of the agent, or of one conversation. They end when `check_key` raises."""
    gateway, resumed = context.gateway, parse_cursor(last_event_id) if last_event_id else None
    cursor = await gateway.store.read(starting_point, agent.id, resumed)
    return AgentWatcher(gateway, gateway.hub, agent.id, conversation_id, bandwidth, cursor).events(check_key)


async def list_notices(context: RequestContext, agent: Agent, bandwidth: Bandwidth) -> list[Json]:
    """The latest notices that the bandwidth shows, oldest first."""
    bandwidth = allowed_bandwidth(context.settings, bandwidth)
    kept = await context.gateway.store.read(notices.latest, agent.id)
    return [shown for notice in kept if (shown := notice_json(agent.id, notice, bandwidth))]

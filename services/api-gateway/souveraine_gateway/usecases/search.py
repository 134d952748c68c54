"""Searching messages and passages, and the state of an agent's search index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core.memory.search_index import SearchQuery
from souveraine.core.search import find
from souveraine.domain.passes import JOURNAL
from souveraine.errors import NotFound
from souveraine.store.agent import agents, archives, tasks
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.agent.archives import Archive
from souveraine.store.db.paging import Page
from souveraine.store.documents import documents
from souveraine.v1 import search_pb2 as pb
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.runs import active_runs

MAX_AGENTS = 100


async def search_messages(
    context: RequestContext,
    query: SearchQuery,
    agent_id: str | None = None,
    conversation_id: str | None = None,
) -> pb.Findings:
    """Searches one conversation, one agent or the caller's most recent agents."""
    if conversation_id is not None:
        agent, conversation = await context.conversation(conversation_id, agent_id)
        agent_id, query = (
            agent.id if agent_id is None else agent_id,
            replace(query, conversation_id=conversation.id),
        )
    return await _find(context, await _agents(context, agent_id), query)


async def search_passages(
    context: RequestContext, query: SearchQuery, agent_id: str | None = None, archive_id: str | None = None
) -> pb.Findings:
    """Searches one archive, one agent with its archives, or the caller's agents and archives."""
    store, user_id = context.gateway.store, context.caller.user_id
    agent_id = context.narrowed(agent_id)
    among = await _agents(context, agent_id)
    if archive_id is not None:
        archive = await store.read(archives.get, user_id, archive_id)
        is_held = agent_id is None or archive.id in among[0].config.archives
        return await _find(context, [], query, [archive]) if is_held else pb.Findings()
    shared = [] if agent_id else await store.read(archives.of_user, user_id, Page(MAX_AGENTS))
    return await _find(context, among, query, shared)


async def index_state(context: RequestContext, agent: Agent) -> tuple[int, pb.IndexState]:
    """How much is yet to be recorded or read, and the state of the index that it feeds."""
    # Each stage is counted before the one that it feeds, so nothing can slip between two counts.
    unrecorded = await context.gateway.store.read(_unrecorded, agent)
    state = await context.gateway.memory(agent).index_state()
    if agent.config.archives or agent.config.folders:
        with suppress(NotFound):  # The user's repository is made by its first write.
            shared = await context.shared_memory.index_state()
            state.unread += shared.unread
            state.unembedded += shared.unembedded
    return unrecorded, state


async def rebuild_index(context: RequestContext, agent: Agent) -> None:
    await context.gateway.memory(agent).reindex()


def _unrecorded(connection: Connection, agent: Agent) -> int:
    return (
        documents.count_unfinished(connection, agent.config.folders)
        + len(active_runs(connection, agent))
        + tasks.pass_states(connection, agent.id, [JOURNAL.name])[0].lag
    )


async def _agents(context: RequestContext, agent_id: str | None) -> list[Agent]:
    """The named agent, or the caller's latest: one more than may be searched, if there are more."""
    if (agent_id := context.narrowed(agent_id)) is not None:
        return [await context.agent(agent_id)]
    page = Page(MAX_AGENTS + 1, descending=True)
    wanted = AgentFilter(client_data={"project_id": context.project} if context.project else {})
    return await context.gateway.store.read(
        agents.list_agents, context.caller.user_id, wanted, "last_run_at", page
    )


async def _find(
    context: RequestContext,
    among: list[Agent],
    query: SearchQuery,
    shared: Sequence[Archive] = (),
) -> pb.Findings:
    found = await find(context.gateway, among[:MAX_AGENTS], query, shared)
    notices = [found.notice]
    if len(among) > MAX_AGENTS:
        notices.append(f"Only the {MAX_AGENTS} agents that ran last were searched; name an agent_id.")
    found.notice = " ".join(filter(None, notices))
    return found

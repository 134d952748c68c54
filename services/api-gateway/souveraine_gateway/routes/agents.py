import asyncio
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Query

from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.store.agent import agents
from souveraine.store.agent.agents import AgentFilter, AgentOrder
from souveraine.store.conversation.runs import RunRequest
from souveraine_gateway import agent_changes
from souveraine_gateway.agent_state import agent_state, listed_state
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.agent_bodies import AgentUpdate, NewAgent
from souveraine_gateway.wire.common import Json, Paging

router = new_router("agents")


class AgentQuery(Paging):
    name: str | None = None
    query_text: str | None = None
    tags: tuple[str, ...] = ()
    match_all_tags: bool = False
    last_stop_reason: str | None = None
    order_by: Literal["created_at", "updated_at", "last_run_completion"] = "created_at"
    ascending: bool = False
    slim: bool = False
    """Leaves the blocks out."""

    def wanted(self) -> AgentFilter:
        return AgentFilter(self.name, self.query_text, self.tags, self.match_all_tags, self.last_stop_reason)


@router.get("/agents")
async def list_agents(visit: Visiting, query: Annotated[AgentQuery, Query()]) -> list[Json]:
    order: AgentOrder = "last_run_at" if query.order_by == "last_run_completion" else query.order_by
    page = replace(query.page(), descending=False) if query.ascending else query.page()
    found = await visit.gateway.store.read(
        agents.list_agents, visit.caller.user_id, query.wanted(), order, page
    )
    states = (listed_state(visit.gateway, agent, with_blocks=not query.slim) for agent in found)
    return [state for state in await asyncio.gather(*states) if state]


@router.get("/agents/count")
async def count_agents(visit: Visiting, query: Annotated[AgentQuery, Query()]) -> int:
    return await visit.gateway.store.read(agents.count_agents, visit.caller.user_id, query.wanted())


@router.post("/agents")
async def create_agent(visit: Visiting, body: NewAgent) -> Json:
    agent = await agent_changes.create_agent(visit, body)
    return await agent_state(visit.gateway, agent)


@router.get("/agents/{agent_id}")
async def retrieve_agent(visit: Visiting, agent: OwnedAgent) -> Json:
    return await agent_state(visit.gateway, agent)


@router.patch("/agents/{agent_id}")
async def update_agent(visit: Visiting, agent: OwnedAgent, body: AgentUpdate) -> Json:
    return await agent_state(visit.gateway, await agent_changes.update_agent(visit, agent, body))


@router.delete("/agents/{agent_id}")
async def delete_agent(visit: Visiting, agent: OwnedAgent) -> Json:
    await agent_changes.delete_agent(visit.gateway, agent)
    return {"id": agent.id, "deleted": True}


@router.post("/agents/{agent_id}/recompile")
async def recompile_agent(visit: Visiting, agent_id: str) -> str:
    """The system prompt as the next turn would have it. It is never stale, so nothing needs rebuilding."""
    agent, conversation = await visit.conversation("default", agent_id)
    now = await estimate_prompt(
        visit.gateway.store, visit.gateway.prompt_builder, agent, conversation, RunRequest()
    )
    return now.system_prompt.system

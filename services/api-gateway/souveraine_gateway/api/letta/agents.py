"""Routes that list, create, update and delete agents."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.agents import AgentQuery, AgentUpdate, NewAgent
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import agents, prompts
from souveraine_gateway.usecases.agent_state import agent_state

router = new_router("agents")


@router.get("/agents")
async def list_agents(context: Context, query: Annotated[AgentQuery, Query()]) -> list[Json]:
    return await agents.list_agents(
        context,
        context.in_project(query).wanted(),
        query.sort_key(),
        query.page(),
        with_blocks=not query.slim,
    )


@router.get("/agents/count")
async def count_agents(context: Context, query: Annotated[AgentQuery, Query()]) -> int:
    return await agents.count_agents(context, context.in_project(query).wanted())


@router.post("/agents")
async def create_agent(context: Context, body: NewAgent) -> Json:
    agent = await agents.create_agent(context, context.in_project(body).with_type_applied())
    return await agent_state(context, agent)


@router.get("/agents/{agent_id}")
async def retrieve_agent(context: Context, agent: OwnedAgent) -> Json:
    return await agent_state(context, agent)


@router.patch("/agents/{agent_id}")
async def update_agent(context: Context, agent: OwnedAgent, body: AgentUpdate) -> Json:
    return await agent_state(context, await agents.update_agent(context, agent, body))


@router.delete("/agents/{agent_id}")
async def delete_agent(context: Context, agent: OwnedAgent) -> Json:
    await agents.delete_agent(context, agent)
    return {"id": agent.id, "deleted": True}


@router.post("/agents/{agent_id}/recompile")
async def recompile_agent(context: Context, agent_id: str) -> str:
    """The system prompt as the next turn would have it. It is never stale, so nothing needs rebuilding."""
    agent, conversation = await context.conversation("default", agent_id)
    return await prompts.system_prompt(context, agent, conversation)

"""Conversations without an agent. Each user has one hidden agent for them, with no tools and no passes."""

from souveraine.core.prompt.agent_free import HOLDER_TEMPLATE
from souveraine.settings.flags import CARRYING_FLAGS
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.paging import Page
from souveraine_gateway.schemas.agents import NewAgent
from souveraine_gateway.schemas.app_server import StartedConversation
from souveraine_gateway.usecases.agents import create_agent
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.conversations import create_conversation


async def create_agent_free(context: RequestContext, body: StartedConversation) -> tuple[Agent, Conversation]:
    """The conversation's description holds its instructions."""
    wanted = AgentFilter(client_data={"template_id": HOLDER_TEMPLATE})
    found = await context.gateway.store.read(
        agents.list_agents, context.caller.user_id, wanted, "created_at", Page(1)
    )
    agent = found[0] if found else await create_agent(context, _holder())
    body = body.model_copy(update={"description": body.system, "hidden": True})
    return agent, await create_conversation(context, agent.id, body)


def _holder() -> NewAgent:
    return NewAgent.model_validate(
        {
            "name": "Queries",
            "description": "Holds the conversations that were started without an agent.",
            "hidden": True,
            "template_id": HOLDER_TEMPLATE,
            "include_base_tools": False,
            "_souveraine": dict.fromkeys(CARRYING_FLAGS, False),
        }
    )

"""The route that shows what a conversation's next prompt is made of."""

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import prompts

router = new_router("agents")


@router.get("/agents/{agent_id}/context")
async def retrieve_context(context: Context, agent: OwnedAgent, conversation_id: str = "default") -> Json:
    _, conversation = await context.agent_conversation(agent.id, conversation_id)
    return await prompts.context_overview(context, agent, conversation)

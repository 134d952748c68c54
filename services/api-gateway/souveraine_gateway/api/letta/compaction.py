"""Routes that compact a conversation at once, and wait for the result."""

from souveraine.errors import NotFound
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import CompactBody
from souveraine_gateway.usecases import compaction

router = new_router("messages")


@router.post("/agents/{agent_id}/summarize")
async def compact_agent(context: Context, agent_id: str, body: CompactBody | None = None) -> Json:
    return await compact_conversation(context, "default", (await context.agent(agent_id)).id, body)


@router.post("/conversations/{conversation_id}/compact")
async def compact_conversation(
    context: Context, conversation_id: str, agent_id: str | None = None, body: CompactBody | None = None
) -> Json:
    body = body or CompactBody()
    agent, conversation = await context.conversation(conversation_id, agent_id or body.agent_id)
    if body.agent_id not in (None, agent.id):
        raise NotFound(f"Conversation {conversation_id} not found for agent {body.agent_id}")
    outcome = await compaction.compact(context, agent, conversation, body.strategy, body.compaction_settings)
    return {
        "summary": outcome.summary,
        "num_messages_before": outcome.messages_before,
        "num_messages_after": outcome.messages_after,
    }

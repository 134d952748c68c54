"""The route that imports a history that was written elsewhere."""

from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.history_import import History
from souveraine_gateway.usecases import history

router = new_router("conversations")


@router.post("/conversations/{conversation_id}/import")
async def import_history(
    context: Context, conversation_id: str, body: History, agent_id: str | None = None
) -> Json:
    agent, conversation = await context.conversation(conversation_id, agent_id)
    messages = await history.import_history(context, agent, conversation, body.messages)
    return {"message_ids": [message.id for message in messages]}

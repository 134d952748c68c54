"""Routes that list, create, update, delete and fork conversations."""

from typing import Annotated

from fastapi import Query

from souveraine.errors import Invalid
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import (
    ConversationQuery,
    ConversationUpdate,
    ForkBody,
    NewConversation,
    conversation_json,
)
from souveraine_gateway.schemas.forgetting import report_json
from souveraine_gateway.usecases import conversations

router = new_router("conversations")


@router.get("/conversations")
async def list_conversations(context: Context, query: Annotated[ConversationQuery, Query()]) -> list[Json]:
    found = await conversations.list_conversations(context, query.wanted(), query.sort_key(), query.page())
    return [conversation_json(conversation) for conversation in found]


@router.post("/conversations")
async def create_conversation(
    context: Context, agent_id: str | None = None, body: NewConversation | None = None
) -> Json:
    body = body or NewConversation()
    if not (agent_id := agent_id or body.agent_id):
        raise Invalid("agent_id is required")
    conversation = await conversations.create_conversation(context, agent_id, body)
    return conversation_json(conversation)


@router.get("/conversations/{conversation_id}")
async def retrieve_conversation(context: Context, conversation_id: str, agent_id: str | None = None) -> Json:
    _, conversation = await context.conversation(conversation_id, agent_id)
    return conversation_json(conversation, await conversations.message_ids_in_context(context, conversation))


@router.patch("/conversations/{conversation_id}")
async def update_conversation(
    context: Context, conversation_id: str, body: ConversationUpdate, agent_id: str | None = None
) -> Json:
    _, conversation = await context.conversation(conversation_id, agent_id)

    await conversations.update_conversation(context, conversation, body)
    return await retrieve_conversation(context, conversation.id)


@router.delete("/conversations/{conversation_id}")
async def delete_conversation(context: Context, conversation_id: str, erase: bool = False) -> Json:
    agent, conversation = await context.conversation(conversation_id)
    deleted = {"id": conversation.id, "deleted": True}
    if erase:
        report = await conversations.erase_conversation(context, agent, conversation)
        return deleted | report_json(report, erase=True)
    await conversations.delete_conversation(context, conversation)
    return deleted


@router.post("/conversations/{conversation_id}/fork")
async def fork_conversation(
    context: Context,
    conversation_id: str,
    agent_id: str | None = None,
    message_id: str | None = None,
    hidden: bool = False,
    body: ForkBody | None = None,
) -> Json:
    body = body or ForkBody()
    _, source = await context.conversation(conversation_id, agent_id or body.agent_id)
    fork = await conversations.fork_conversation(
        context, source, message_id or body.message_id, hidden=hidden or bool(body.hidden)
    )
    return conversation_json(fork, await conversations.message_ids_in_context(context, fork))

import time
from typing import Annotated, Literal

from fastapi import Query
from sqlalchemy import Connection

from souveraine.core.runs import cancel_conversation
from souveraine.domain.ids import new_id
from souveraine.errors import Invalid
from souveraine.store.agent import agents
from souveraine.store.agent.agents import ModelOptions
from souveraine.store.conversation import conversations
from souveraine.store.conversation.conversations import Conversation, ConversationFilter, ConversationOrder
from souveraine_gateway.agent_state import context_ids
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.wire.common import Json, Moment, Paging, date
from souveraine_gateway.wire.models import ModelFields, model_settings_json
from souveraine_gateway.wire.runs import shown_conversation_id

router = new_router("conversations")


class ConversationFields(ModelFields):
    summary: str | None = None
    description: str | None = None


class NewConversation(ConversationFields):
    agent_id: str | None = None
    hidden: bool | None = False


class ConversationUpdate(ConversationFields):
    archived: bool | None = None
    last_message_at: Moment | None = None


class ConversationQuery(Paging):
    agent_id: str | None = None
    archive_status: Literal["unarchived", "archived", "all"] = "unarchived"
    summary_search: str | None = None
    order_by: Literal["created_at", "last_run_completion", "last_message_at"] = "created_at"


def conversation_json(conversation: Conversation, in_context: list[str] | None = None) -> Json:
    options = conversation.model_options
    return {
        "id": shown_conversation_id(conversation.agent_id, conversation.id),
        "agent_id": conversation.agent_id,
        "summary": conversation.title,
        "description": conversation.description,
        "in_context_message_ids": in_context or [],
        "model": options.handle,
        "model_settings": settings if len(settings := model_settings_json(options)) > 1 else None,
        "context_window_limit": options.context_window,
        "archived": conversation.archived_at is not None,
        "archived_at": date(conversation.archived_at),
        "created_at": date(conversation.created_at),
        "updated_at": date(conversation.updated_at),
        "last_message_at": date(conversation.last_message_at),
    }


@router.get("/conversations")
async def list_conversations(visit: Visiting, query: Annotated[ConversationQuery, Query()]) -> list[Json]:
    archived = {"unarchived": False, "archived": True, "all": None}[query.archive_status]
    wanted = ConversationFilter(query.agent_id, archived, query.summary_search)
    order: ConversationOrder = "created_at" if query.order_by == "created_at" else "last_message_at"
    store, user_id = visit.gateway.store, visit.caller.user_id
    found = await store.read(conversations.list_conversations, user_id, wanted, order, query.page())
    return [conversation_json(conversation) for conversation in found]


@router.post("/conversations")
async def create_conversation(
    visit: Visiting, agent_id: str | None = None, body: NewConversation | None = None
) -> Json:
    body = body or NewConversation()
    if not (agent_id := agent_id or body.agent_id):
        raise Invalid("agent_id is required")
    conversation = Conversation(
        new_id("conv"),
        (await visit.agent(agent_id)).id,
        hidden=bool(body.hidden),
        title=body.summary,
        description=body.description,
        model_options=ModelOptions(**body.model_changes()),
    )

    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, conversation.agent_id)
        conversations.create_conversation(connection, conversation)

    await visit.gateway.store.write(transaction)
    return conversation_json(conversation)


@router.get("/conversations/{conversation_id}")
async def retrieve_conversation(visit: Visiting, conversation_id: str, agent_id: str | None = None) -> Json:
    _, conversation = await visit.conversation(conversation_id, agent_id)
    return conversation_json(conversation, await visit.gateway.store.read(context_ids, conversation))


@router.patch("/conversations/{conversation_id}")
async def update_conversation(
    visit: Visiting, conversation_id: str, body: ConversationUpdate, agent_id: str | None = None
) -> Json:
    _, conversation = await visit.conversation(conversation_id, agent_id)

    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, conversation.agent_id)
        current = conversations.get_conversation(connection, conversation.id)
        values: Json = {
            "model_options": current.model_options.model_dump(exclude_none=True) | body.model_changes()
        }
        names = {"summary": "title", "description": "description"}
        values |= {
            ours: getattr(body, theirs) for theirs, ours in names.items() if theirs in body.model_fields_set
        }
        if body.archived is not None:
            values["archived_at"] = (current.archived_at or time.time()) if body.archived else None
        if body.last_message_at:
            values["last_message_at"] = body.last_message_at.timestamp()
        conversations.update_conversation(connection, conversation.id, **values)

    await visit.gateway.store.write(transaction)
    return await retrieve_conversation(visit, conversation.id)


@router.delete("/conversations/{conversation_id}")
async def delete_conversation(visit: Visiting, conversation_id: str) -> Json:
    agent, conversation = await visit.conversation(conversation_id)
    if conversation.is_default:
        raise Invalid("an agent's default conversation goes only with the agent")
    await cancel_conversation(visit.gateway, visit.caller, conversation)
    passes = await visit.gateway.store.write(conversations.delete_conversation, conversation)
    await visit.gateway.bus.wake(agent.id, passes)
    return {"id": conversation.id, "deleted": True}

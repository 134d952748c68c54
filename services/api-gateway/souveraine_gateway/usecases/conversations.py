"""Creating, changing, forking, resetting and deleting conversations."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core.forgetting import Report, Selection
from souveraine.core.run_lifecycle import cancel_conversation
from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Invalid, NotFound
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, ModelOptions
from souveraine.store.conversation import conversations, forks, history, runs
from souveraine.store.conversation.conversations import Conversation, ConversationFilter, ConversationOrder
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import ConversationUpdate, NewConversation
from souveraine_gateway.usecases.agent_state import context_ids
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.forgetting import forget
from souveraine_gateway.usecases.isolated_blocks import copy_blocks


async def reset_context(context: RequestContext, conversation: Conversation) -> None:
    """Cancels what is under way and empties the context. The history and the memory stay."""
    await cancel_conversation(context.gateway, context.caller, conversation)
    await context.gateway.store.write(_empty_context, conversation)


async def list_conversations(
    context: RequestContext, wanted: ConversationFilter, order: ConversationOrder, page: Page
) -> list[Conversation]:
    wanted = replace(wanted, agent_id=context.narrowed(wanted.agent_id), project_id=context.project)
    return await context.gateway.store.read(
        conversations.list_conversations, context.caller.user_id, wanted, order, page
    )


async def create_conversation(context: RequestContext, agent_id: str, body: NewConversation) -> Conversation:
    agent, conversation_id = await context.agent(agent_id), new_id("conv")
    conversation = Conversation(
        conversation_id,
        agent.id,
        hidden=bool(body.hidden),
        title=body.summary,
        description=body.description,
        model_options=ModelOptions(**body.model_changes()),
        isolated_blocks=await copy_blocks(context, agent, conversation_id, body.isolated_block_labels or ()),
    )

    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, conversation.agent_id)
        conversations.create_conversation(connection, conversation)

    await context.gateway.store.write(transaction)
    return conversation


async def message_ids_in_context(context: RequestContext, conversation: Conversation) -> list[str]:
    return await context.gateway.store.read(context_ids, conversation)


async def update_conversation(
    context: RequestContext, conversation: Conversation, body: ConversationUpdate
) -> None:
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

    await context.gateway.store.write(transaction)


async def delete_conversation(context: RequestContext, conversation: Conversation) -> None:
    await _prepare_deletion(context, conversation)
    passes = await context.gateway.store.write(conversations.delete_conversation, conversation)
    await context.gateway.bus.wake(conversation.agent_id, passes)


async def erase_conversation(context: RequestContext, agent: Agent, conversation: Conversation) -> Report:
    """Deletes a conversation, and erases its messages with all that came from them."""
    await _prepare_deletion(context, conversation)
    return await forget(context, agent, Selection(conversation_id=conversation.id), erase=True)


async def _prepare_deletion(context: RequestContext, conversation: Conversation) -> None:
    if conversation.is_default:
        raise Invalid("an agent's default conversation goes only with the agent")
    await cancel_conversation(context.gateway, context.caller, conversation)


async def fork_conversation(
    context: RequestContext, source: Conversation, last_message_id: str | None, *, hidden: bool
) -> Conversation:
    """Copies the conversation through the step of the given message, or all of it."""
    store = context.gateway.store
    through = await store.read(_end_of_step, source, last_message_id) if last_message_id else None
    fork_id = new_id("conv")
    if source.isolated_blocks:
        agent = (await context.agent(source.agent_id)).with_isolated(source.isolated_blocks)
        await copy_blocks(context, agent, fork_id, source.isolated_blocks)
    return await store.write(forks.fork, source, through, hidden=hidden, fork_id=fork_id)


def _empty_context(connection: Connection, conversation: Conversation) -> None:
    agents.lock_agent(connection, conversation.agent_id)
    waiting = conversations.get_conversation(connection, conversation.id).waiting_until
    if waiting or runs.active_run(connection, conversation.id):
        raise Conflict("Another message is currently being processed. Reset again when it has been answered.")
    history.empty_context(connection, conversation.id)
    conversations.update_conversation(connection, conversation.id, summary_message_id=None)


def _end_of_step(connection: Connection, source: Conversation, message_id: str) -> int:
    """The number of the last message of this message's step, so that calls keep their results."""
    message = history.find_message(connection, message_id)
    if message is None or message.conversation_id != source.id:
        raise NotFound(f"Message {message_id} not found in this conversation")
    later = history.between(connection, source.id, message.number) if message.tool_calls else []
    results = (m.number for m in later if m.role == ROLE_TOOL and m.step_id == message.step_id)
    return max(results, default=message.number)

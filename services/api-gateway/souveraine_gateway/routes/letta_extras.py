"""Small routes of Letta's that belong to no larger group."""

from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection, select

from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.core.runs import cancel_conversation
from souveraine.errors import Conflict, Invalid
from souveraine.settings.memfs import DEFAULT_EMBEDDING
from souveraine.store.agent import agents
from souveraine.store.conversation import conversations, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.db import schema
from souveraine_gateway import sending
from souveraine_gateway.agent_state import agent_state
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Body, Json, OrderedPaging
from souveraine_gateway.wire.inputs import SendBody
from souveraine_gateway.wire.runs import run_json

router = new_router("agents")

_DEFAULT_DIMENSIONS = 384


class AsyncBody(SendBody):
    callback_url: str | None = None


class RecompileBody(Body):
    agent_id: str | None = None


class TagQuery(OrderedPaging):
    name: str = ""
    query_text: str = ""


@router.post("/agents/{agent_id}/messages/async")
async def send_without_waiting(visit: Visiting, agent_id: str, body: AsyncBody) -> Json:
    _, conversation = await sending.addressed(visit, agent_id, body)
    if body.callback_url:
        raise Invalid("callback_url is not supported. Poll the run, or follow the agent's events.")
    run, _ = await sending.start(visit, conversation, body.model_copy(update={"background": True}))
    return run_json(run)


@router.patch("/agents/{agent_id}/reset-messages")
async def reset_messages(visit: Visiting, agent_id: str) -> Json:
    """Empties the default conversation's context. The history and the memory stay."""
    agent, conversation = await visit.conversation("default", agent_id)
    await cancel_conversation(visit.gateway, visit.caller, conversation)
    await visit.gateway.store.write(_empty_context, conversation)
    return await agent_state(visit.gateway, agent)


@router.post("/conversations/{conversation_id}/recompile")
async def recompile_conversation(
    visit: Visiting, conversation_id: str, agent_id: str | None = None, body: RecompileBody | None = None
) -> str:
    """The system prompt as the conversation's next turn would have it."""
    agent, conversation = await visit.conversation(
        conversation_id, agent_id or (body.agent_id if body else None)
    )
    now = await estimate_prompt(
        visit.gateway.store, visit.gateway.prompt_builder, agent, conversation, RunRequest()
    )
    return now.system_prompt.system


@router.get("/agents/{agent_id}/repositories")
async def list_repositories(_: OwnedAgent) -> Json:
    """Letta Code asks which further repositories to clone beside the memory. There are never any."""
    return {"repositories": []}


@router.get("/models/embedding", tags=["models"])
async def list_embedding_models(visit: Visiting) -> list[Json]:
    name = visit.gateway.settings.memfs.embedding
    model = {
        "name": name,
        "display_name": name,
        "handle": name,
        "model_type": "embedding",
        "embedding_model": name,
        "embedding_dim": _DEFAULT_DIMENSIONS if name == DEFAULT_EMBEDDING else 0,
        "embedding_endpoint_type": "openai",
        "provider_name": "souveraine",
        "provider_type": "openai",
    }
    return [] if name.lower() == "none" else [model]


@router.get("/tags")
async def list_tags(visit: Visiting, query: Annotated[TagQuery, Query()]) -> list[str]:
    sought = (query.name or query.query_text).casefold()
    tags = [t for t in await visit.gateway.store.read(_tags, visit.caller.user_id) if sought in t.casefold()]
    # A cursor is a place in the alphabet, whether or not an agent still has that tag.
    places = sorted({*tags, *filter(None, (query.after, query.before))})
    return [tag["id"] for tag in query.of([{"id": tag} for tag in places])]


def _tags(connection: Connection, user_id: str) -> list[str]:
    owner = schema.agents.c
    query = select(schema.agent_tags.c.tag).join(schema.agents).distinct()
    return list(connection.scalars(query.where(owner.user_id == user_id, owner.transition.is_(None))))


def _empty_context(connection: Connection, conversation: Conversation) -> None:
    agents.lock_agent(connection, conversation.agent_id)
    waiting = conversations.get_conversation(connection, conversation.id).waiting_until
    if waiting or runs.active_run(connection, conversation.id):
        raise Conflict("Another message is currently being processed. Reset again when it has been answered.")
    history.empty_context(connection, conversation.id)
    conversations.update_conversation(connection, conversation.id, summary_message_id=None)

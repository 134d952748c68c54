"""Small routes of Letta's that belong to no larger group."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.agents import TagQuery
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import RecompileBody
from souveraine_gateway.schemas.inputs import AsyncBody
from souveraine_gateway.schemas.models import embedding_model_json
from souveraine_gateway.schemas.runs import run_json
from souveraine_gateway.usecases import agents, conversations, prompts, turns
from souveraine_gateway.usecases.agent_state import agent_state

router = new_router("agents")


@router.post("/agents/{agent_id}/messages/async")
async def send_without_waiting(context: Context, agent_id: str, body: AsyncBody) -> Json:
    _, conversation = await turns.addressed_conversation(context, agent_id, body.messages or ())
    options = body.stream_options("minimal").model_copy(update={"background": True})
    run = await turns.queue_message(context, conversation, body.inputs(), body.run_request(), options)
    return run_json(run)


@router.patch("/agents/{agent_id}/reset-messages")
async def reset_messages(context: Context, agent_id: str) -> Json:
    """Empties the default conversation's context. The history and the memory stay."""
    agent, conversation = await context.conversation("default", agent_id)
    await conversations.reset_context(context, conversation)
    return await agent_state(context, agent)


@router.post("/conversations/{conversation_id}/recompile")
async def recompile_conversation(
    context: Context, conversation_id: str, agent_id: str | None = None, body: RecompileBody | None = None
) -> str:
    """The system prompt as the conversation's next turn would have it."""
    agent, conversation = await context.conversation(
        conversation_id, agent_id or (body.agent_id if body else None)
    )
    return await prompts.system_prompt(context, agent, conversation)


@router.get("/agents/{agent_id}/repositories")
async def list_repositories(_: OwnedAgent) -> Json:
    """Letta Code asks which further repositories to clone beside the memory. There are never any."""
    return {"repositories": []}


@router.get("/models/embedding", tags=["models"])
async def list_embedding_models(context: Context) -> list[Json]:
    name = context.settings.memfs.embedding
    return [] if name.lower() == "none" else [embedding_model_json(name)]


@router.get("/tags")
async def list_tags(context: Context, query: Annotated[TagQuery, Query()]) -> list[str]:
    sought = query.name.casefold(), query.query_text.casefold()
    tags = [t for t in await agents.list_tags(context) if all(text in t.casefold() for text in sought)]
    # A cursor is a place in the alphabet, whether or not an agent still has that tag.
    places = sorted({*tags, *filter(None, (query.after, query.before))})
    return [tag["id"] for tag in query.of([{"id": tag} for tag in places])]

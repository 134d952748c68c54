"""Routes for a chat's interface: its list, its transcript, trying again, editing, and what was recalled."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.runs import run_json
from souveraine_gateway.schemas.transcripts import MessageEdit, TranscriptQuery
from souveraine_gateway.usecases import conversation_list, history, revisions, standing, transcripts

router = new_router("conversations")


class SummaryQuery(Paging):
    archived: bool = False
    search: Annotated[str, Field(max_length=500)] = ""


@router.get("/agents/{agent_id}/conversations")
async def list_summaries(
    context: Context, agent: OwnedAgent, query: Annotated[SummaryQuery, Query()]
) -> list[Json]:
    """The agent's conversations with titles and previews. With `search`, one page of the best matches."""
    if words := query.search.strip():
        return [] if query.after else await conversation_list.find_summaries(context, agent, words)
    return await conversation_list.list_summaries(context, agent, query.page(), archived=query.archived)


@router.get("/agents/{agent_id}/standing")
async def agent_standing(context: Context, agent: OwnedAgent) -> Json:
    """Whether the agent would answer a message now: `running`, `paused`, `halted`, `capped` or `blocked`."""
    return await standing.standing(context, agent)


@router.get("/conversations/{conversation_id}/transcript")
async def read_transcript(
    context: Context, conversation_id: str, query: Annotated[TranscriptQuery, Query()]
) -> Json:
    """The messages around one, or the last, with the failures, reminders and whispers between them."""
    agent, conversation = await context.conversation(conversation_id, query.agent_id)
    return await transcripts.read_transcript(context, agent, conversation, query)


@router.get("/messages/{message_id}/recalled")
async def list_recalled(context: Context, message_id: str) -> list[Json]:
    """What was recalled from memory for the reply to this message."""
    return await transcripts.list_recalled(context, await history.get_message(context, message_id))


@router.post("/messages/{message_id}/edit")
async def edit_message(context: Context, message_id: str, body: MessageEdit) -> Json:
    """Sends a user's message again with another text, and answers at once with the new run."""
    return run_json(
        await revisions.edit_message(context, await history.get_message(context, message_id), body)
    )


@router.post("/runs/{run_id}/regenerate")
async def regenerate(context: Context, run_id: str) -> Json:
    """Withdraws a conversation's last reply, and answers at once with the run that gives another."""
    return run_json(await revisions.regenerate(context, await context.run(run_id)))

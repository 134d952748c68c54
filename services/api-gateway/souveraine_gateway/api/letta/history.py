"""Routes that list stored messages."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request

from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.store.db.paging import Page
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.history import (
    AgentHistoryQuery,
    AllHistoryQuery,
    ConversationHistoryQuery,
    HistoryQuery,
)
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.usecases import history

router = new_router("messages")


@router.get("/conversations/{conversation_id}/messages")
async def list_conversation_messages(
    context: Context,
    request: Request,
    conversation_id: str,
    query: Annotated[ConversationHistoryQuery, Query()],
) -> list[Json]:
    _, conversation = await context.conversation(conversation_id, query.agent_id)
    return await history.list_messages(context, conversation, query, history_page(request, query))


@router.get("/agents/{agent_id}/messages")
async def list_agent_messages(
    context: Context, request: Request, agent_id: str, query: Annotated[AgentHistoryQuery, Query()]
) -> list[Json]:
    _, conversation = await context.agent_conversation(agent_id, query.conversation_id)
    return await history.list_messages(context, conversation, query, history_page(request, query))


@router.get("/messages")
async def list_all_messages(
    context: Context, request: Request, query: Annotated[AllHistoryQuery, Query()]
) -> list[Json]:
    if query.conversation_id is None:
        span = TimelineFilter(
            context.caller.user_id, context.narrowed(query.agent_id), project_id=context.project
        )
        return await history.list_timeline(context, span, query, history_page(request, query))
    if query.agent_id is not None:
        await context.agent_conversation(query.agent_id, query.conversation_id)
    return await list_conversation_messages(context, request, query.conversation_id, query)


@router.get("/messages/{message_id}")
async def retrieve_message(context: Context, message_id: str) -> list[Json]:
    return message_json(await history.get_message(context, message_id))


def history_page(request: Request, query: HistoryQuery) -> Page:
    """The SDKs' cursors follow the order. For other clients `before` means older, whatever the order."""
    page = query.page(100)
    if page.descending and page.before and "x-stainless-lang" not in request.headers:
        return replace(page, after=page.before, before=page.after)
    return page

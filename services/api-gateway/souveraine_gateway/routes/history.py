from dataclasses import replace
from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection

from souveraine.errors import NotFound
from souveraine.store import history
from souveraine.store.paging import Page
from souveraine_gateway.context import Visit, Visiting, new_router
from souveraine_gateway.wire.common import Json, Paging
from souveraine_gateway.wire.messages import message_json, roles_for

router = new_router("messages")


class HistoryQuery(Paging):
    include_return_message_types: tuple[str, ...] = ()
    include_err: bool = False
    """Whether to show replies that their provider broke off."""


class ConversationHistoryQuery(HistoryQuery):
    agent_id: str | None = None


class AgentHistoryQuery(HistoryQuery):
    conversation_id: str = "default"


@router.get("/conversations/{conversation_id}/messages")
async def list_conversation_messages(
    visit: Visiting, conversation_id: str, query: Annotated[ConversationHistoryQuery, Query()]
) -> list[Json]:
    _, conversation = await visit.conversation(conversation_id, query.agent_id)
    return await visit.gateway.store.read(_shown_page, conversation.id, query, _page(visit, query))


@router.get("/agents/{agent_id}/messages")
async def list_agent_messages(
    visit: Visiting, agent_id: str, query: Annotated[AgentHistoryQuery, Query()]
) -> list[Json]:
    agent, conversation = await visit.conversation(query.conversation_id, agent_id)
    if agent.id != agent_id:
        raise NotFound(f"Conversation {query.conversation_id} not found for agent {agent_id}")
    return await visit.gateway.store.read(_shown_page, conversation.id, query, _page(visit, query))


@router.get("/messages/{message_id}")
async def retrieve_message(visit: Visiting, message_id: str) -> list[Json]:
    message = await visit.gateway.store.read(history.get_message, message_id)
    try:
        await visit.conversation(message.conversation_id)
    except NotFound:
        raise NotFound(f"Message {message_id} not found") from None
    return message_json(message)


def _page(visit: Visit, query: HistoryQuery) -> Page:
    """The SDKs' cursors follow the order. For other clients `before` means older, whatever the order."""
    page = query.page(100)
    if page.descending and page.before and "x-stainless-lang" not in visit.request.headers:
        return replace(page, after=page.before, before=page.after)
    return page


def _shown_page(connection: Connection, conversation_id: str, query: HistoryQuery, page: Page) -> list[Json]:
    """Never splits a stored message, and is empty only at the end, because that is where pagers stop."""
    types, step = query.include_return_message_types, -1 if page.backwards else 1
    groups: list[list[Json]] = []
    count = 0
    while count < page.limit:
        stored = history.list_messages(connection, conversation_id, roles_for(types), page)[::step]
        for message in stored:
            group = (
                message_json(message, types)
                if query.include_err or not history.is_broken_reply(message)
                else []
            )
            if count and count + len(group) > page.limit:
                count = page.limit
                break
            groups.append(group)
            count += len(group)
        if len(stored) < page.limit:
            break
        page = replace(page, offset=0)
        page = replace(page, before=stored[-1].id) if page.backwards else replace(page, after=stored[-1].id)
    return [shown for group in groups[::step] for shown in group]

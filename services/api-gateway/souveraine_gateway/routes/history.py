from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection

from souveraine.errors import NotFound
from souveraine.store.conversation import history, timeline
from souveraine.store.conversation.timeline import Span
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message
from souveraine_gateway.context import Visit, Visiting, new_router
from souveraine_gateway.wire.common import Json, Paging
from souveraine_gateway.wire.messages import message_json, roles_for

router = new_router("messages")


class HistoryQuery(Paging):
    include_return_message_types: tuple[str, ...] = ()
    include_err: bool = False
    """Whether to show replies that their provider broke off, and messages that were withdrawn."""


class ConversationHistoryQuery(HistoryQuery):
    agent_id: str | None = None


class AllHistoryQuery(ConversationHistoryQuery):
    conversation_id: str | None = None


class AgentHistoryQuery(HistoryQuery):
    conversation_id: str = "default"


@router.get("/conversations/{conversation_id}/messages")
async def list_conversation_messages(
    visit: Visiting, conversation_id: str, query: Annotated[ConversationHistoryQuery, Query()]
) -> list[Json]:
    _, conversation = await visit.conversation(conversation_id, query.agent_id)
    return await _messages_of(visit, conversation.id, query)


@router.get("/agents/{agent_id}/messages")
async def list_agent_messages(
    visit: Visiting, agent_id: str, query: Annotated[AgentHistoryQuery, Query()]
) -> list[Json]:
    agent, conversation = await visit.conversation(query.conversation_id, agent_id)
    if agent.id != agent_id:
        raise NotFound(f"Conversation {query.conversation_id} not found for agent {agent_id}")
    return await _messages_of(visit, conversation.id, query)


@router.get("/messages")
async def list_all_messages(visit: Visiting, query: Annotated[AllHistoryQuery, Query()]) -> list[Json]:
    if not query.conversation_id:
        return await messages_in(visit, Span(visit.caller.user_id, query.agent_id), query)
    return await list_conversation_messages(visit, query.conversation_id, query)


@router.get("/messages/{message_id}")
async def retrieve_message(visit: Visiting, message_id: str) -> list[Json]:
    message = await visit.gateway.store.read(history.get_message, message_id)
    try:
        await visit.conversation(message.conversation_id)
    except NotFound:
        raise NotFound(f"Message {message_id} not found") from None
    return message_json(message)


async def messages_in(visit: Visit, span: Span, query: HistoryQuery) -> list[Json]:
    def fetch(connection: Connection, page: Page) -> list[Message]:
        roles = roles_for(query.include_return_message_types)
        return [message for _, message in timeline.list_messages(connection, span, roles, page)]

    return await visit.gateway.store.read(_shown_page, fetch, query, _page(visit, query))


async def _messages_of(visit: Visit, conversation_id: str, query: HistoryQuery) -> list[Json]:
    def fetch(connection: Connection, page: Page) -> list[Message]:
        roles = roles_for(query.include_return_message_types)
        return history.list_messages(connection, conversation_id, roles, page)

    return await visit.gateway.store.read(_shown_page, fetch, query, _page(visit, query))


def _page(visit: Visit, query: HistoryQuery) -> Page:
    """The SDKs' cursors follow the order. For other clients `before` means older, whatever the order."""
    page = query.page(100)
    if page.descending and page.before and "x-stainless-lang" not in visit.request.headers:
        return replace(page, after=page.before, before=page.after)
    return page


def _shown_page(
    connection: Connection,
    fetch: Callable[[Connection, Page], list[Message]],
    query: HistoryQuery,
    page: Page,
) -> list[Json]:
    """Never splits a stored message, and is empty only at the end, because that is where pagers stop."""
    types, step = query.include_return_message_types, -1 if page.backwards else 1
    groups: list[list[Json]] = []
    count = 0
    while count < page.limit:
        stored = fetch(connection, page)[::step]
        for message in stored:
            group = (
                message_json(message, types)
                if query.include_err
                or not (history.is_broken_reply(message) or message.left_out == LEFT_OUT_WITHDRAWN)
                else []
            )
            if count and count + len(group) > page.limit:
                count = page.limit
                break
            groups.append(group)
            count += len(group)
        if len(stored) < page.limit:
            break
        page = page.beyond(stored[-1].id)
    return [shown for group in groups[::step] for shown in group]

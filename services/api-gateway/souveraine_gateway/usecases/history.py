"""Reading a conversation's stored messages, and importing a history that was written elsewhere."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from souveraine.domain.passes import JOURNAL
from souveraine.errors import NotFound, SouveraineError
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history, pending_histories, timeline
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.history import HistoryQuery
from souveraine_gateway.schemas.history_import import PastMessage, stored_messages
from souveraine_gateway.schemas.messages import message_json, roles_for
from souveraine_gateway.usecases.context import RequestContext


async def get_message(context: RequestContext, message_id: str) -> Message:
    message = await context.gateway.store.read(history.get_message, message_id)
    try:
        await context.conversation(message.conversation_id)
    except NotFound:
        raise NotFound(f"Message {message_id} not found") from None
    return message


async def list_messages(
    context: RequestContext, conversation: Conversation, query: HistoryQuery, page: Page
) -> list[Json]:
    """A page of the conversation's messages, as Letta shows them."""

    def fetch(connection: Connection, page: Page) -> list[Message]:
        roles = roles_for(query.include_return_message_types)
        return history.list_messages(connection, conversation.id, roles, page)

    return await context.gateway.store.read(_shown_page, fetch, query, page)


async def list_timeline(
    context: RequestContext, span: TimelineFilter, query: HistoryQuery, page: Page
) -> list[Json]:
    """A page of the messages of a user, an agent or a run, across conversations."""

    def fetch(connection: Connection, page: Page) -> list[Message]:
        roles = roles_for(query.include_return_message_types)
        return [message for _, message in timeline.list_messages(connection, span, roles, page)]

    return await context.gateway.store.read(_shown_page, fetch, query, page)


async def import_history(
    context: RequestContext, agent: Agent, conversation: Conversation, past: Sequence[PastMessage]
) -> list[Message]:
    """Appends all the messages or none, without running a turn. The journal records them."""
    messages = await asyncio.to_thread(stored_messages, past, ZoneInfo(agent.config.timezone))
    if not messages:
        return []
    store = context.gateway.store
    pending = await store.write(pending_histories.begin, conversation, len(messages))
    first, spans = pending.first_number, []
    try:
        for some in history.in_pieces(messages):
            await store.write_bulk(pending_histories.add, agent.id, pending, first, some)
            spans.append((first, first + len(some) - 1))
            first += len(some)
        newest_at = max(message.created_at for message in messages)
        await store.write(pending_histories.finish, agent.id, pending, spans, newest_at)
    except Exception:
        with suppress(SouveraineError):  # The sweep undoes what this cannot.
            while await store.write_bulk(pending_histories.undo_some, pending):
                pass
        raise
    await context.gateway.bus.wake(agent.id, [JOURNAL.name])
    return messages


def add_history(connection: Connection, conversation: Conversation, messages: Sequence[Message]) -> list[str]:
    """Stores messages that no run made. Returns the passes to wake."""
    passes: list[str] = []
    for some in history.in_pieces(messages):
        first = history.append(connection, conversation.agent_id, conversation.id, some)
        passes = tasks.queue(connection, conversation.agent_id, conversation.id, [JOURNAL.name], first)
    return passes


def _shown_page(
    connection: Connection,
    fetch: Callable[[Connection, Page], list[Message]],
    query: HistoryQuery,
    page: Page,
) -> list[Json]:
    """Fills a page with shown messages.

    It never splits a stored message, and is empty only at the end, because that is where pagers stop.
    """
    if query.group_id is not None:
        return []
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

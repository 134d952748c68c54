"""Reading a conversation's stored messages, and importing a history that was written elsewhere."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, NotFound
from souveraine.store.agent import agents, tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import conversations, history, runs, timeline
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.history import HistoryQuery
from souveraine_gateway.schemas.history_import import PastMessage, stored_messages
from souveraine_gateway.schemas.messages import message_json, roles_for
from souveraine_gateway.usecases.context import RequestContext

_TASK_BYTES = 512 << 10
"""The journal takes several tasks in one call to memfs, which must stay short."""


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
    """Appends the messages without running a turn. The journal records them."""
    messages = await asyncio.to_thread(stored_messages, past, ZoneInfo(agent.config.timezone))
    passes = await context.gateway.store.write(_append_between_turns, conversation, messages)
    await context.gateway.bus.wake(agent.id, passes)
    return messages


def add_history(connection: Connection, conversation: Conversation, messages: Sequence[Message]) -> list[str]:
    """Stores messages that no run made. Returns the passes to wake."""
    passes: list[str] = []
    for some in _batches(messages):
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


def _append_between_turns(
    connection: Connection, conversation: Conversation, messages: Sequence[Message]
) -> list[str]:
    agents.lock_agent(connection, conversation.agent_id)
    conversation = conversations.get_conversation(connection, conversation.id)
    if busy := runs.active_run(connection, conversation.id):
        raise Conflict(f"run {busy.id} is under way in this conversation; wait for it to end, or cancel it")
    if conversation.waiting_until is not None:
        raise Conflict("a tool call in this conversation waits for approval; answer it, or cancel it")
    if messages:
        newest = max(conversation.last_message_at or 0, *(message.created_at for message in messages))
        conversations.update_conversation(connection, conversation.id, last_message_at=newest)
    return add_history(connection, conversation, messages)


def _batches(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += message.ByteSize()
        if size >= _TASK_BYTES or end == len(messages):
            yield messages[start:end]
            start, size = end, 0

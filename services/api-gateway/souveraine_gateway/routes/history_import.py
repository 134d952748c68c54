"""Bringing in a history that was written elsewhere."""

import asyncio
import contextlib
import re
import time
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field
from sqlalchemy import Connection

from souveraine.domain.messages import new_message
from souveraine.domain.times import read_time
from souveraine.errors import Conflict, Invalid, TooLarge
from souveraine.store.agent import agents
from souveraine.store.conversation import conversations, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.agent_changes import add_history
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.wire.common import Body, Json
from souveraine_gateway.wire.inputs import ROLES, Content

router = new_router("conversations")

MAX_MESSAGES = 50_000
MAX_MESSAGE_BYTES = 2 << 20
_LATEST = 32_503_680_000


def _folded(role: Any) -> Any:
    return role.strip().lower() if isinstance(role, str) else role


class PastMessage(Body):
    role: Annotated[Literal["user", "assistant", "system"], BeforeValidator(_folded)]
    content: str | Content
    name: Annotated[str, Field(max_length=256)] | None = None
    date: str | float | None = None


class History(Body):
    messages: Annotated[list[PastMessage], Field(max_length=MAX_MESSAGES)]


@router.post("/conversations/{conversation_id}/import")
async def import_history(
    visit: Visiting, conversation_id: str, body: History, agent_id: str | None = None
) -> Json:
    agent, conversation = await visit.conversation(conversation_id, agent_id)
    messages = await asyncio.to_thread(_messages, body.messages, ZoneInfo(agent.config.timezone))
    await visit.gateway.bus.wake(agent.id, await visit.gateway.store.write(_store, conversation, messages))
    return {"message_ids": [message.id for message in messages]}


def _messages(past: Sequence[PastMessage], zone: tzinfo) -> list[Message]:
    messages, said_at = [], time.time()
    for position, item in enumerate(past):
        message = new_message(ROLES[item.role], item.content if isinstance(item.content, str) else "")
        if not isinstance(item.content, str):
            message.content.extend(part.part() for part in item.content)
        if not message.content:
            raise Invalid(f"messages.{position}.content is empty")
        if message.ByteSize() > MAX_MESSAGE_BYTES:
            raise TooLarge(f"messages.{position} is longer than {MAX_MESSAGE_BYTES:,} bytes")
        try:
            said_at = said_at if item.date in (None, "") else _seconds(str(item.date).strip(), zone)
        except Invalid as error:
            raise Invalid(f"messages.{position}.date: {error}") from error
        message.name, message.created_at = (item.name or "").strip(), said_at
        messages.append(message)
    return messages


def _seconds(written: str, zone: tzinfo) -> float:
    if re.fullmatch(r"\d{9,10}(\.\d+)?", written):
        return float(written)
    with contextlib.suppress(ValueError, OverflowError):  # The usual form, thirty times as fast.
        moment = datetime.fromisoformat(written)
        if 0 <= (seconds := moment.replace(tzinfo=moment.tzinfo or zone).timestamp()) < _LATEST:
            return seconds
    return read_time(re.sub(r"[()\[\]]", " ", written), zone).timestamp()


def _store(connection: Connection, conversation: Conversation, messages: Sequence[Message]) -> list[str]:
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

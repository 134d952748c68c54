"""Conversations. Every agent has a default one, which lists leave out."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from souveraine.domain.ids import derived_id
from souveraine.domain.passes import JOURNAL
from souveraine.errors import NotFound
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent, ModelOptions, get_agent, ids_of_user, lock_agent
from souveraine.store.conversation import delegates, forked_messages
from souveraine.store.db.engine import Now
from souveraine.store.db.paging import (
    Page,
    add_tombstone,
    belongs_among,
    cursor_edges,
    read_across,
    read_page,
)
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, conversations


@dataclass(frozen=True)
class Conversation:
    id: str
    agent_id: str
    is_default: bool = False
    hidden: bool = False
    title: str | None = None
    description: str | None = None
    model_options: ModelOptions = field(default_factory=ModelOptions)
    summary_message_id: str | None = None
    waiting_until: float | None = None
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    last_message_at: float | None = None
    archived_at: float | None = None
    isolated_blocks: dict[str, str] = field(default_factory=dict)
    """By label, the paths of its own copies of blocks. With any, nothing carries its words to others."""


@dataclass(frozen=True)
class ConversationFilter:
    agent_id: str | None = None
    archived: bool | None = None
    title_contains: str | None = None
    project_id: str | None = None


ConversationOrder = Literal["created_at", "last_message_at"]

_BY_ID = Prepared(select(conversations).where(conversations.c.id == bindparam("conversation_id")))
_OVERDUE = Prepared(select(conversations).where(conversations.c.waiting_until < Now()).limit(100))
_WAITING = Prepared(
    select(conversations).where(
        conversations.c.waiting_until.is_not(None), conversations.c.agent_id == bindparam("agent_id")
    )
)
_UPDATE = Prepared(update(conversations).where(conversations.c.id == bindparam("conversation_id")))


def default_conversation_id(agent_id: str) -> str:
    return derived_id("conv", agent_id, "default")


def create_conversation(connection: Connection, conversation: Conversation) -> None:
    options = conversation.model_options.model_dump(exclude_none=True)
    stored = {"model_options": options, "isolated_blocks": conversation.isolated_blocks or None}
    connection.execute(insert(conversations), vars(conversation) | stored)


def get_conversation(connection: Connection, conversation_id: str) -> Conversation:
    row = _BY_ID.first(connection, {"conversation_id": conversation_id})
    if row is None:
        raise NotFound(f"Conversation {conversation_id} not found")
    return _conversation(row)


def owned_conversation(
    connection: Connection, conversation_id: str, user_id: str
) -> tuple[Agent, Conversation]:
    conversation = get_conversation(connection, conversation_id)
    try:
        return get_agent(connection, conversation.agent_id, user_id), conversation
    except NotFound:
        raise NotFound(f"Conversation {conversation_id} not found") from None


def list_conversations(
    connection: Connection, user_id: str, wanted: ConversationFilter, order: ConversationOrder, page: Page
) -> list[Conversation]:
    c = conversations.c
    query, owners = (
        select(conversations).where(~c.is_default, ~c.hidden),
        ids_of_user(user_id, wanted.project_id),
    )
    if wanted.archived is not None:
        query = query.where(c.archived_at.is_not(None) if wanted.archived else c.archived_at.is_(None))
    if wanted.title_contains:
        query = query.where(c.title.icontains(wanted.title_contains, autoescape=True))
    position = c.created_at if order == "created_at" else func.coalesce(c.last_message_at, c.created_at)
    key, edges = (position, c.id), cursor_edges(connection, conversations, position, page)
    if wanted.agent_id is not None:
        owners = owners.where(agents.c.id == wanted.agent_id)
    if wanted.agent_id is not None and order == "created_at":
        own = query.where(*edges, c.agent_id == wanted.agent_id, belongs_among(c.agent_id, owners))
        return [_conversation(row) for row in read_page(connection, own, key, page)]
    return [
        _conversation(row) for row in read_across(connection, query, c.agent_id, owners, key, edges, page)
    ]


def with_ids(connection: Connection, ids: Sequence[str]) -> list[Conversation]:
    """Those that exist, in the given order."""
    rows = connection.execute(select(conversations).where(conversations.c.id.in_(ids)))
    return sorted(map(_conversation, rows), key=lambda conversation: ids.index(conversation.id))


def update_conversation(connection: Connection, conversation_id: str, /, **values: Any) -> None:
    _UPDATE.run(connection, {"conversation_id": conversation_id, "updated_at": time.time(), **values})


def latest_others(connection: Connection, agent_id: str, conversation_id: str, most: int) -> Sequence[str]:
    """The ids of the agent's other conversations, the last used first."""
    c = conversations.c
    others = select(c.id).where(c.agent_id == agent_id, c.id != conversation_id)
    newest = others.order_by(func.coalesce(c.last_message_at, c.created_at).desc())
    return connection.scalars(newest.limit(most)).all()


def waiting_conversations(connection: Connection, agent_id: str) -> list[Conversation]:
    return [_conversation(row) for row in _WAITING.all(connection, {"agent_id": agent_id})]


def isolating_conversations(connection: Connection, agent_id: str) -> list[Conversation]:
    c = conversations.c
    query = select(conversations).where(c.isolated_blocks.is_not(None), c.agent_id == agent_id)
    return [_conversation(row) for row in connection.execute(query)]


def isolated_blocks_of(connection: Connection, ids: Collection[str]) -> dict[str, dict[str, str] | None]:
    """Those of each of these conversations that exists, by its id."""
    c = conversations.c
    found = connection.execute(select(c.id, c.isolated_blocks).where(c.id.in_(ids)))
    return {row.id: row.isolated_blocks for row in found}


def has_isolated_blocks(connection: Connection, conversation_id: str) -> bool:
    row = _BY_ID.first(connection, {"conversation_id": conversation_id})
    return bool(row and row.isolated_blocks)


def overdue_conversations(connection: Connection) -> list[Conversation]:
    return [_conversation(row) for row in _OVERDUE.all(connection, {})]


def delete_conversation(connection: Connection, conversation: Conversation) -> list[str]:
    """Deletes a conversation with its messages, runs and delegates. Returns the passes to wake."""
    lock_agent(connection, conversation.agent_id)
    for delegated in delegates.started_in(connection, conversation.agent_id, conversation.id):
        delete_conversation(connection, get_conversation(connection, delegated))
    add_tombstone(connection, conversation.id, conversation.created_at)
    details = {"forget": True, "times": forked_messages.message_times(connection, conversation.id)}
    connection.execute(delete(conversations).where(conversations.c.id == conversation.id))
    # A delegate's isolated blocks are its parent's, and stay.
    if (copies := conversation.isolated_blocks) and all(
        other.isolated_blocks != copies
        for other in isolating_conversations(connection, conversation.agent_id)
    ):
        details["copies"] = [*copies.values()]
    return tasks.queue(connection, conversation.agent_id, conversation.id, [JOURNAL.name], details=details)


def _conversation(row: Row[Any]) -> Conversation:
    options = ModelOptions.model_validate(row.model_options)
    return Conversation(
        **{**row._asdict(), "model_options": options, "isolated_blocks": row.isolated_blocks or {}}
    )

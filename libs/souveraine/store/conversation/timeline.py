"""Lists messages by run, by step and across conversations. A step is a reply and its calls' results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from souveraine.errors import NotFound
from souveraine.store.agent.agents import in_project
from souveraine.store.conversation import history
from souveraine.store.conversation.runs import Run
from souveraine.store.conversation.step_feedback import step_feedback
from souveraine.store.db.paging import Page, belongs_among, past, read_across, read_page, unindexed
from souveraine.store.db.schema import agents, conversations, messages
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_TOOL, Message, Role

_ORDER = (messages.c.stored_at, messages.c.number, messages.c.id)
_OWNED = messages.join(conversations, messages.c.conversation_id == conversations.c.id).join(agents)


@dataclass(frozen=True)
class TimelineFilter:
    """Which of a user's messages to list."""

    user_id: str
    agent_id: str | None = None
    run: Run | None = None
    start: float | None = None
    end: float | None = None
    project_id: str | None = None
    reviewed: bool = False
    """Only replies that a client has given feedback on."""


def list_messages(
    connection: Connection, span: TimelineFilter, roles: Collection[Role.ValueType] | None, page: Page
) -> list[tuple[str, Message]]:
    """A page of messages, each with its agent's id, in the order in which they were stored."""
    row, edges = messages.c, _edges(connection, span, page)
    owners = (
        select(conversations.c.id).join(agents).where(*_of_user(span.user_id), in_project(span.project_id))
    )
    if span.agent_id is not None:
        owners = owners.where(agents.c.id == span.agent_id)
    agent_id = select(conversations.c.agent_id).where(conversations.c.id == row.conversation_id)
    query = select(agent_id.label("agent_id"), row.body)
    if roles is not None:
        query = query.where(row.role.in_(roles))
    if span.reviewed:
        query = query.where(row.id.in_(select(step_feedback.c.message_id)))
    if run := span.run:
        query = query.where(row.conversation_id == run.conversation_id, row.role != ROLE_SUMMARY)
        query = query.where(row.number.between(run.first_number, run.last_number or history.NO_END))
    if span.reviewed or span.run:
        query = query.where(*edges, belongs_among(row.conversation_id, owners))
        rows = read_page(connection, query, unindexed(_ORDER), page)
    else:
        rows = read_across(connection, query, row.conversation_id, owners, _ORDER, edges, page)
    return [(found.agent_id, Message.FromString(found.body)) for found in rows]


def _of_user(user_id: str) -> list[ColumnElement[bool]]:
    return [agents.c.user_id == user_id, agents.c.transition.is_(None)]


def _edges(connection: Connection, span: TimelineFilter, page: Page) -> list[ColumnElement[bool]]:
    """The conditions that the cursors and the dates set."""
    positions = select(*_ORDER).select_from(_OWNED).where(*_of_user(span.user_id))
    edges = []
    for cursor, further in ((page.after, True), (page.before, False)):
        if cursor:
            position = connection.execute(positions.where(messages.c.id == cursor)).first()
            if position is None:
                raise NotFound(f"the paging cursor {cursor} names nothing in this list")
            edges.append(past(_ORDER, position, below=further == page.descending))
    if span.start is not None:
        edges.append(messages.c.stored_at >= span.start)
    if span.end is not None:
        edges.append(messages.c.stored_at <= span.end)
    return edges


def step_of(connection: Connection, reply: Message) -> list[Message]:
    """A reply and its tool results. A client's results come in a later run, but before the next reply."""
    later = (messages.c.conversation_id == reply.conversation_id, messages.c.number > reply.number)
    last = connection.scalar(
        select(func.min(messages.c.number)).where(*later, messages.c.role == ROLE_ASSISTANT)
    )
    following = history.between(connection, reply.conversation_id, reply.number + 1, last)
    return [reply, *(m for m in following if m.role == ROLE_TOOL and m.step_id == reply.step_id)]


def storing_times(connection: Connection, ordered: Sequence[Message]) -> dict[str, float]:
    """By id, when these messages of one conversation were stored."""
    if not ordered:
        return {}
    query = select(messages.c.id, messages.c.stored_at).where(
        messages.c.conversation_id == ordered[0].conversation_id,
        messages.c.number.between(ordered[0].number, ordered[-1].number),
    )
    stored = {row.id: row.stored_at for row in connection.execute(query)}
    # The oldest rows have no such time.
    return {message.id: stored.get(message.id) or message.created_at for message in ordered}

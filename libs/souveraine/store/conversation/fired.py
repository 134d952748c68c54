"""What schedules have said to a user lately. It is read from runs and messages, and so goes when they do."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from souveraine.domain import chat_text
from souveraine.domain.messages import text_of
from souveraine.domain.schedules import text_in_own_text
from souveraine.store.conversation import history
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.conversation.unprompted import OWN_TEXT_OTID
from souveraine.store.db.schema import agents, conversations, messages, runs
from souveraine.v1.messages_pb2 import Message

MOST = 50
_RUNS_READ = 200
"""More than `MOST`, since a check-in often says nothing."""
_LONGEST_RUN_SECONDS = 3600

Outcome = Literal["answered", "needs_approval", "sent_by_server"]


@dataclass(frozen=True)
class Fired:
    agent_id: str
    agent_name: str
    conversation_id: str
    message_id: str
    at: float
    outcome: Outcome
    text: str
    reminder: str | None = None


def fired_since(connection: Connection, user_id: str, agent_id: str | None, since: float) -> list[Fired]:
    """Newest first. It is what the agents' channels are sent."""
    whose = (agents.c.user_id == user_id) & agents.c.transition.is_(None)
    if agent_id:
        whose &= agents.c.id == agent_id
    found = [*_from_runs(connection, whose, since), *_from_server(connection, whose, since)]
    return sorted(found, key=lambda fired: -fired.at)[:MOST]


def _from_runs(connection: Connection, whose: ColumnElement[bool], since: float) -> list[Fired]:
    names = dict(connection.execute(select(agents.c.id, agents.c.name).where(whose)).tuples().all())
    query = select(runs).where(
        runs.c.agent_id.in_(select(agents.c.id).where(whose)),
        runs.c.created_at > since - _LONGEST_RUN_SECONDS,
        runs.c.completed_at > since,
        runs.c.status == "completed",
        runs.c.request["scheduled"].as_boolean(),
    )
    rows = connection.execute(query.order_by(runs.c.completed_at.desc()).limit(_RUNS_READ)).all()
    said = (_said(connection, run, names.get(run.agent_id, "")) for run in map(run_from_row, rows))
    return list(filter(None, said))


def _said(connection: Connection, run: Run, agent_name: str) -> Fired | None:
    first = run.request.retries_from or run.first_output
    stored = history.between(connection, run.conversation_id, first, run.last_number or first)
    # A schedule's own messages may have the assistant's role too, but belong to no step.
    steps = [message for message in stored if message.step_id]
    said, asks = chat_text.spoken(steps), run.stop_reason == "requires_approval"
    if not (shown := steps if asks else said):
        return None
    return Fired(
        run.agent_id,
        agent_name,
        run.conversation_id,
        shown[-1].id,
        run.completed_at or 0,
        "needs_approval" if asks else "answered",
        chat_text.joined(said),
        run.request.reminder,
    )


def _from_server(connection: Connection, whose: ColumnElement[bool], since: float) -> list[Fired]:
    m = messages.c
    query = select(agents.c.id, agents.c.name, m.conversation_id, m.stored_at, m.body)
    query = query.select_from(agents.join(conversations).join(messages)).where(
        whose,
        conversations.c.last_message_at > since,
        m.otid == OWN_TEXT_OTID + m.id,
        m.otid.between(f"{OWN_TEXT_OTID}message", f"{OWN_TEXT_OTID}n"),  # For the index.
        m.stored_at > since,
    )
    found = []
    for *place, at, body in connection.execute(query.order_by(m.stored_at.desc()).limit(MOST)):
        message, (agent_id, name, conversation_id) = Message.FromString(body), place
        text = text_of(message.content)
        own = text_in_own_text(text)
        found.append(Fired(agent_id, name, conversation_id, message.id, at, "sent_by_server", text, own))
    return found

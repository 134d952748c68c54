"""Stores imported agents. Their rows stay hidden until one transaction finishes the whole import."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, select, update
from sqlalchemy.exc import IntegrityError

from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict, Unavailable
from souveraine.store.agent import agents, tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation import conversations, history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db import schema
from souveraine.store.db.engine import upsert
from souveraine.store.db.paging import add_tombstone
from souveraine.store.imports import unlearned
from souveraine.v1.memfs_pb2 import CreateAgentRequest
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, Message

HIDDEN_SECONDS = 600
"""How long an import may stand still. After this the sweep deletes the hidden agent as half-deleted."""
_ROW = schema.agents.c


@dataclass(frozen=True)
class Transcript:
    conversation: Conversation
    messages: Sequence[Message]
    in_context: Collection[str]
    """The ids of the messages that belong in prompts, a summary included."""
    journaled: bool = False
    """Whether the agent's journal already holds the messages."""
    unlearned: Collection[str] = ()
    """The ids of the messages from another assistant that have not been learned from."""

    def in_pieces(self) -> Iterator["Transcript"]:
        """At least one, so that an empty conversation is made too."""
        for some in history.in_pieces(self.messages) if self.messages else [()]:
            yield replace(self, messages=some)


def used_ids(connection: Connection, ids: Sequence[str]) -> set[str]:
    """The ids among these that an agent of any user has, or once had."""
    tables = (schema.agents, schema.tombstones)
    return {
        used for table in tables for used in connection.scalars(select(table.c.id).where(table.c.id.in_(ids)))
    }


def owned_agents(connection: Connection, user_id: str, ids: Sequence[str]) -> list[str]:
    return list(
        connection.scalars(
            select(_ROW.id).where(_ROW.id.in_(ids), _ROW.user_id == user_id, _ROW.transition.is_(None))
        )
    )


def begin_import(connection: Connection, imported: Sequence[Agent]) -> None:
    for agent in imported:
        agents.begin_creation(connection, agent, CreateAgentRequest())
        add_tombstone(connection, agent.id, agent.created_at)
    hidden = {"transition": "importing", "creation_request": None, "created_at": time.time() + HIDDEN_SECONDS}
    connection.execute(update(schema.agents).where(_ROW.id.in_([agent.id for agent in imported])), hidden)


@contextmanager
def while_hidden(connection: Connection, agent_id: str) -> Iterator[None]:
    """Lets this transaction alone treat a hidden agent as ready, and gives its import more time."""
    _show(connection, agent_id)
    yield
    hidden = {"transition": "importing", "created_at": time.time() + HIDDEN_SECONDS}
    connection.execute(update(schema.agents).where(_ROW.id == agent_id), hidden)


def finish_import(connection: Connection, agent: Agent, public_key: bytes) -> None:
    _show(connection, agent.id, public_key=public_key.hex(), created_at=agent.created_at)


def _show(connection: Connection, agent_id: str, **values: object) -> None:
    waiting = (_ROW.id == agent_id, _ROW.transition == "importing", _ROW.created_at > time.time())
    if not connection.execute(update(schema.agents).where(*waiting), {"transition": None, **values}).rowcount:
        raise Unavailable(f"the import stood still for {HIDDEN_SECONDS} seconds, and was undone")


def abandon_import(connection: Connection, agent_ids: Sequence[str], unmade: Sequence[str]) -> None:
    """Undoes an import. The sweep deletes the agents; the `unmade`, which have no memory, go at once.

    The ids of the `unmade` can be used again.
    """
    importing = _ROW.transition == "importing"
    connection.execute(delete(schema.agents).where(_ROW.id.in_(unmade), importing))
    connection.execute(delete(schema.tombstones).where(schema.tombstones.c.id.in_(unmade)))
    connection.execute(update(schema.agents).where(_ROW.id.in_(agent_ids), importing), {"created_at": 0})


def save_tools(connection: Connection, records: Sequence[ToolRecord]) -> None:
    """Stores tools. Each replaces the user's tool of the same name, if there is one."""
    if records:
        insert = upsert(connection, schema.tools)
        new = {name: insert.excluded[name] for name in ("description", "parameters", "definition")}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["user_id", "name"], set_=new),
            list(map(vars, records)),
        )


def add_transcript(connection: Connection, transcript: Transcript) -> int:
    """Makes the conversation if need be, and adds what it lacks of one piece. Returns how many messages."""
    conversation = transcript.conversation
    agents.lock_agent(connection, conversation.agent_id)
    owner = select(schema.conversations.c.agent_id).where(schema.conversations.c.id == conversation.id)
    if (agent_id := connection.scalar(owner)) is None:
        conversations.create_conversation(connection, conversation)
    elif agent_id != conversation.agent_id:
        raise Conflict(f"the id {conversation.id} is taken")
    present = stored_ids(connection, conversation.id, [message.id for message in transcript.messages])
    if new := [message for message in transcript.messages if message.id not in present]:
        _append(connection, transcript, new)
    return len(new)


def stored_ids(connection: Connection, conversation_id: str, ids: Sequence[str]) -> set[str]:
    row = schema.messages.c
    found = connection.execute(select(row.id, row.conversation_id).where(row.id.in_(ids)))
    return {message_id for message_id, home in found if home == conversation_id}


def all_conversations(connection: Connection, agent_id: str) -> list[Conversation]:
    row = schema.conversations.c
    ids = connection.scalars(select(row.id).where(row.agent_id == agent_id).order_by(row.created_at)).all()
    return [conversations.get_conversation(connection, conversation_id) for conversation_id in ids]


def ids_in_context(connection: Connection, conversation: Conversation) -> set[str]:
    return set(history.context_ids(connection, conversation, most=2**31 - 1))


def _append(connection: Connection, transcript: Transcript, new: Sequence[Message]) -> None:
    agent_id, conversation_id = transcript.conversation.agent_id, transcript.conversation.id
    try:
        first = history.append(connection, agent_id, conversation_id, new)
    except IntegrityError as error:
        raise Conflict(f"a message of {conversation_id} has an id or otid that is taken") from error
    evicted = [message.id for message in new if message.id not in transcript.in_context]
    history.take_out_of_context(connection, evicted)
    summaries = [m.id for m in new if m.role == ROLE_SUMMARY and m.id in transcript.in_context]
    summary = {"summary_message_id": summaries[-1]} if summaries else {}
    conversations.update_conversation(
        connection, conversation_id, last_message_at=new[-1].created_at, **summary
    )
    unlearned.add(connection, agent_id, [message for message in new if message.id in transcript.unlearned])
    if not transcript.journaled:
        tasks.queue(connection, agent_id, conversation_id, [JOURNAL.name], first)

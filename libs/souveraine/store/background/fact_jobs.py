"""The tasks of the `facts` pass, and which messages facts may still be taken from."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, exists, select

from souveraine.domain.facts.statements import Source, Statement
from souveraine.domain.passes import ARCHIVIST, ASTER, FACTS
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import history
from souveraine.store.db import schema
from souveraine.v1.messages_pb2 import ROLE_USER, Message

_TASK = schema.tasks.c


def queue_tidy_up(connection: Connection, agent_id: str) -> list[str]:
    """Has the facts merged and archived if they are past their room. Returns the passes to wake.

    Call it as often as you like: it adds no second task to one that waits, and asks no model without need.
    """
    lock_agent(connection, agent_id)
    waiting = select(_TASK.number).where(_TASK.pass_name == FACTS.name, _TASK.agent_id == agent_id)
    # Every task ends with a tidy-up, but the oldest may be under way and have read the facts already.
    if connection.scalar(waiting.offset(1).limit(1)) is not None:
        return [FACTS.name]
    return tasks.queue(connection, agent_id, "", [FACTS.name])


def queue_statements(connection: Connection, agent_id: str, statements: Sequence[Statement]) -> list[str]:
    """Has the statements entered as facts, and then the facts tidied. Returns the passes to wake."""
    if not statements:
        return queue_tidy_up(connection, agent_id)
    details = {"statements": [statement.model_dump() for statement in statements]}
    return tasks.queue(connection, agent_id, "", [FACTS.name], details=details)


def never_tidied(connection: Connection) -> list[str]:
    """The agents whose conversations were compacted only by a release without the `facts` pass."""
    row, other = schema.passes.c, schema.passes.alias().c
    has_run = exists().where(other.agent_id == row.agent_id, other.name == FACTS.name)
    will_run = exists().where(_TASK.agent_id == row.agent_id, _TASK.pass_name == FACTS.name)
    query = select(row.agent_id).join_from(schema.passes, schema.agents)
    query = query.where(row.name == ARCHIVIST.name, row.last_success_at.is_not(None), ~has_run, ~will_run)
    return list(connection.scalars(query.where(schema.agents.c.transition.is_(None))))


def sources_among(connection: Connection, messages: Sequence[Message]) -> dict[int, Source]:
    """The messages that a person wrote and that have given no fact yet, by their position from 1."""
    scheduled = scheduled_among(connection, messages)
    return {
        number: Source.of(message)
        for number, message in enumerate(messages, 1)
        if message.role == ROLE_USER and not message.facts_taken and message.id not in scheduled
    }


def scheduled_among(connection: Connection, messages: Sequence[Message]) -> set[str]:
    """The ids of the messages that have the user's role, but that a schedule sent."""
    run, asked = schema.runs.c, [message for message in messages if message.role == ROLE_USER]
    query = select(run.id, run.request).where(run.id.in_({message.run_id for message in asked}))
    scheduled = {run_id for run_id, request in connection.execute(query) if request.get("scheduled")}
    return {message.id for message in asked if message.run_id in scheduled or message.untrusted}


def worth_entering(connection: Connection, agent_id: str, statements: Sequence[Statement]) -> list[Statement]:
    """Leaves out those whose message has given its facts already, or still waits for Aster."""
    query = select(_TASK.conversation_id, _TASK.first_number, _TASK.number)
    waiting = connection.execute(query.where(_TASK.pass_name == ASTER.name, _TASK.agent_id == agent_id)).all()

    def is_taken(statement: Statement) -> bool:
        if not statement.exact or not (
            message := history.find_message(connection, statement.source.message_id)
        ):
            return False
        return message.facts_taken or any(
            where == message.conversation_id and first <= message.number <= last
            for where, first, last in waiting
        )

    return [statement for statement in statements if not is_taken(statement)]


def still_standing(connection: Connection, statements: Sequence[Statement]) -> list[Statement]:
    """Leaves out those whose message has been deleted, withdrawn or forgotten, even in part."""
    return [
        statement
        for statement in statements
        if (message := history.find_message(connection, statement.source.message_id))
        and statement.source.matches(message)
    ]


def mark_taken(connection: Connection, agent_id: str, message_ids: Iterable[str]) -> None:
    """Notes that the messages have given their facts. A fact that a person then removes does not return."""
    lock_agent(connection, agent_id)
    for message_id in message_ids:
        if (message := history.find_message(connection, message_id)) and not message.facts_taken:
            message.facts_taken = True
            history.update_message(connection, message)

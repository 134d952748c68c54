"""Finds what schedules have added to a conversation, which a client with its own transcript has not seen."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from sqlalchemy import Connection, select

from souveraine.store.conversation import exchanges
from souveraine.store.conversation.runs import Run, get_run
from souveraine.store.db.schema import messages
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, ROLE_TOOL, Message

OWN_TEXT_OTID = "schedule-"
"""Begins the otid of a schedule's text that the server delivered without a run."""


def after(connection: Connection, conversation_id: str, number: int) -> list[Message] | None:
    """The conversation's later messages if schedules account for them all, and otherwise None."""
    m, found = messages.c, []
    later = select(m.body).where(m.conversation_id == conversation_id, m.number > number)
    with closing(connection.scalars(later.where(m.role != ROLE_SUMMARY).order_by(m.number))) as bodies:
        for message, is_unprompted in classified(connection, map(Message.FromString, bodies)):
            if not is_unprompted:
                return None
            found.append(message)
    return found


def classified(connection: Connection, stored: Iterable[Message]) -> Iterator[tuple[Message, bool]]:
    """Each message, in order, with whether it is there because of a schedule."""
    scheduled: dict[str, bool] = {}
    verdict = False
    for message in stored:
        if message.run_id:
            if message.run_id not in scheduled:
                scheduled[message.run_id] = is_scheduled(connection, get_run(connection, message.run_id))
            verdict = scheduled[message.run_id]
        elif message.role != ROLE_TOOL:  # A call that was denied from outside belongs to its exchange.
            verdict = message.otid.startswith(OWN_TEXT_OTID)
        yield message, verdict


def is_scheduled(connection: Connection, run: Run) -> bool:
    """Whether a schedule began the run's exchange."""
    if run.request.scheduled:
        return True
    opening = exchanges.opening_run(connection, run.conversation_id, run.first_number)
    return opening is not None and opening.request.scheduled

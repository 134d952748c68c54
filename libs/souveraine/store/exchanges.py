"""Exchanges: a run, with the runs that carried it on after a client's tool result or approval."""

from sqlalchemy import Connection, bindparam, exists, select

from souveraine.store import history
from souveraine.store.runs import run_from
from souveraine.store.schema import messages, runs
from souveraine.store.tasks import Task
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, Message

_CARRIES_ON = exists().where(
    messages.c.conversation_id == runs.c.conversation_id,
    messages.c.number >= runs.c.first_number,
    messages.c.number < runs.c.first_output,
    messages.c.role == ROLE_APPROVAL,
)
_OPENING_RUN = (
    select(runs)
    .where(runs.c.conversation_id == bindparam("conversation_id"))
    .where(runs.c.first_number <= bindparam("first"), ~_CARRIES_ON)
    .order_by(runs.c.created_at.desc())
    .limit(1)
)


def ended_by(connection: Connection, task: Task) -> tuple[list[Message], bool]:
    """The whole exchange, and whether a schedule began it. Empty if the conversation has been deleted."""
    which = {"conversation_id": task.conversation_id, "first": task.first_number}
    if (row := connection.execute(_OPENING_RUN, which).first()) is None:
        return [], False
    run = run_from(row)
    said = history.between(connection, task.conversation_id, run.first_number, task.number)
    return said, run.request.scheduled

"""Exchanges. One is a run, with the runs that continued it after a client's tool result or approval."""

from sqlalchemy import Connection, bindparam, exists, select

from souveraine.store.agent.tasks import Task
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import has_isolated_blocks
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import messages, runs
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, Message

_IS_CONTINUATION = exists().where(
    messages.c.conversation_id == runs.c.conversation_id,
    messages.c.number >= runs.c.first_number,
    messages.c.number < runs.c.first_output,
    messages.c.role == ROLE_APPROVAL,
)
_OPENING_RUN = Prepared(
    select(runs)
    .where(runs.c.conversation_id == bindparam("conversation_id"))
    .where(runs.c.first_number <= bindparam("first"), ~_IS_CONTINUATION)
    .order_by(runs.c.created_at.desc())
    .limit(1)
)


def ended_by(connection: Connection, task: Task) -> tuple[list[Message], bool]:
    """A task's exchange, and whether a schedule began it.

    It is empty if the conversation was deleted, or has isolated blocks: a pass would write to the agent's.
    """
    if has_isolated_blocks(connection, task.conversation_id):
        return [], False
    return _exchange(connection, task.conversation_id, task.first_number, task.number)


def latest(connection: Connection, conversation_id: str) -> tuple[list[Message], bool]:
    """As `ended_by`, for the exchange that is under way."""
    return _exchange(connection, conversation_id, history.NO_END, history.NO_END)


def before(connection: Connection, message: Message, most: int) -> list[tuple[list[Message], bool]]:
    """As `ended_by`, for the exchanges before the one that this message begins, oldest first."""
    found: list[tuple[list[Message], bool]] = []
    last = message.number - 1
    while len(found) < most and (exchange := _exchange(connection, message.conversation_id, last, last))[0]:
        found.insert(0, exchange)
        last = exchange[0][0].number - 1
    return found


def opening_run(connection: Connection, conversation_id: str, first_number: int) -> Run | None:
    """The run that began the exchange of the run with this first number."""
    row = _OPENING_RUN.first(connection, {"conversation_id": conversation_id, "first": first_number})
    return run_from_row(row) if row else None


def _exchange(
    connection: Connection, conversation_id: str, first: int, last: int
) -> tuple[list[Message], bool]:
    if (run := opening_run(connection, conversation_id, first)) is None:
        return [], False
    found = history.between(connection, conversation_id, run.first_number, last)
    return [message for message in found if not message.left_out], run.request.scheduled

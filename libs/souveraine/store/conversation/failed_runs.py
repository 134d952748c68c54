"""A conversation's last run after it has failed: retrying its message, or withdrawing it."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from souveraine.errors import Conflict
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import exchanges, history
from souveraine.store.conversation.runs import Run, get_run
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import messages, runs
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_SUMMARY, ROLE_SYSTEM, ROLE_USER, Message

RESEND_SECONDS = 3600
"""After this, the same words without the same otid are a new message."""

_MOST_WITHDRAWN = 20
_LATEST = Prepared(
    select(runs.c.id, runs.c.status)
    .where(runs.c.conversation_id == bindparam("conversation_id"))
    .order_by(runs.c.created_at.desc())
    .limit(_MOST_WITHDRAWN)
)


def find_resent_run(
    connection: Connection, conversation_id: str, inputs: Sequence[Message], repeated: Run | None
) -> Run | None:
    """The failed run that this input repeats, by its otids or word for word, as an SDK's retry does."""
    run = _last_failed(connection, conversation_id)
    if run is None or (repeated and repeated.id != run.id):
        return None
    stale = not repeated and time.time() - (run.completed_at or 0) > RESEND_SECONDS
    if stale or run.request.is_unprompted or _why_not_retryable(connection, run):
        return None
    stored = [_comparable(message) for message in inputs_of(connection, run)]
    return run if stored == [_comparable(message) for message in inputs] else None


def exchange_start(connection: Connection, run: Run) -> int:
    """The first number of the run's exchange. Raises unless the run can be retried or withdrawn."""
    if obstacle := _why_not_retryable(connection, run):
        raise Conflict(f"The run {run.id} {obstacle}.")
    return _first_number(connection, run)


def is_retryable(connection: Connection, run: Run) -> bool:
    return _why_not_retryable(connection, run) is None


def inputs_of(connection: Connection, run: Run) -> list[Message]:
    first = run.request.retries_from or run.first_number
    earlier = history.between(connection, run.conversation_id, first, run.first_output - 1)
    return [message for message in earlier if message.run_id == run.id]


def withdraw(connection: Connection, run: Run) -> list[str]:
    """Takes the run's whole exchange out of prompts and lists. Returns the messages' ids."""
    lock_agent(connection, run.agent_id)
    stored = history.between(connection, run.conversation_id, exchange_start(connection, run))
    stored = [m for m in stored if m.role != ROLE_SUMMARY and m.left_out != LEFT_OUT_WITHDRAWN]
    for message in stored:
        message.otid = ""  # The client may use it again.
    history.leave_out(connection, stored, LEFT_OUT_WITHDRAWN)
    return [message.id for message in stored]


def _first_number(connection: Connection, run: Run) -> int:
    opening = exchanges.opening_run(connection, run.conversation_id, run.first_number) or run
    return run.request.retries_from or opening.request.retries_from or opening.first_number


def _last_failed(connection: Connection, conversation_id: str) -> Run | None:
    """The conversation's last run that has not been withdrawn, if it has failed."""
    for row in _LATEST.all(connection, {"conversation_id": conversation_id}):
        if row.status != "failed":
            return None
        run = get_run(connection, row.id)
        if not any(message.left_out == LEFT_OUT_WITHDRAWN for message in _opening(connection, run)):
            return run
    return None


def _opening(connection: Connection, run: Run) -> list[Message]:
    first = _first_number(connection, run)
    return history.between(connection, run.conversation_id, first, first)


def _why_not_retryable(connection: Connection, run: Run) -> str | None:
    if run.status != "failed":
        return "has not failed"
    opening = [m.id for m in _opening(connection, run) if m.role in (ROLE_USER, ROLE_SYSTEM)]
    if not history.all_in_context(connection, opening):
        return "has been withdrawn, or has left the context"
    last, m = _last_failed(connection, run.conversation_id), messages.c
    later = select(m.id).where(m.conversation_id == run.conversation_id, m.number > (run.last_number or 0))
    if (
        last is None
        or last.id != run.id
        or connection.scalar(later.where(m.in_context.is_not(None)).limit(1))
    ):
        return "is no longer the last of its conversation"
    return None


def _comparable(message: Message) -> tuple[object, ...]:
    return message.role, message.name, message.sender_id, [*message.content], [*message.approvals]

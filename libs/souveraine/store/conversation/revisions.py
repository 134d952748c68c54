"""Changing a conversation's last exchange: another reply to its message, or another message in its place."""

from collections.abc import Sequence
from itertools import takewhile

from sqlalchemy import Connection, select

from souveraine.domain.messages import text_of
from souveraine.domain.scrubber import PLACEHOLDER
from souveraine.errors import Conflict
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import get_conversation
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.conversation.unprompted import is_scheduled
from souveraine.store.db.schema import messages, runs
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_USER, Message

_ROW = messages.c


def last_run(connection: Connection, conversation_id: str) -> Run | None:
    query = select(runs).where(runs.c.conversation_id == conversation_id).order_by(runs.c.created_at.desc())
    row = connection.execute(query.limit(1)).first()
    return run_from_row(row) if row else None


def last_exchange(connection: Connection, conversation_id: str) -> list[Message]:
    """The user's last message and what followed it. Empty unless it can still be changed.

    It cannot once a summary tells of it or a schedule has spoken, nor if it was imported or copied by a fork.
    """
    run = last_run(connection, conversation_id)
    if run is None or run.request.origin or is_scheduled(connection, run):
        return []
    said = select(_ROW.number).where(_ROW.conversation_id == conversation_id, _ROW.role == ROLE_USER)
    first = connection.scalar(said.where(_ROW.in_context.is_not(None)).order_by(_ROW.number.desc()).limit(1))
    stored = history.between(connection, conversation_id, first) if first else []
    stored = [m for m in stored if m.role != ROLE_SUMMARY and m.left_out != LEFT_OUT_WITHDRAWN]
    # Only a call that was denied from outside has a result without a run.
    is_own = all(m.run_id or m.tool_call_id for m in stored) and any(m.run_id == run.id for m in stored)
    return stored if is_own else []


def can_answer_again(connection: Connection, run: Run) -> bool:
    return bool(_answered_by(connection, run))


def withdraw_answer(connection: Connection, run: Run) -> int:
    """Takes back what the agent said last, and returns the number at which the exchange began.

    Calls of tools stay with their results: they have had their effects, and must not have them twice.
    """
    if not (exchange := _answered_by(connection, run)):
        raise Conflict("Only the last reply of a conversation can be tried again, once it has ended.")
    spoken = takewhile(lambda m: m.role == ROLE_ASSISTANT and not m.tool_calls, reversed(exchange))
    history.leave_out(connection, [*spoken], LEFT_OUT_WITHDRAWN)
    return exchange[0].number


def withdraw_messages(connection: Connection, message_ids: Sequence[str]) -> None:
    stored = [history.get_message(connection, each) for each in message_ids]
    history.leave_out(connection, stored, LEFT_OUT_WITHDRAWN)


def _answered_by(connection: Connection, run: Run) -> list[Message]:
    last = last_run(connection, run.conversation_id)
    waits = get_conversation(connection, run.conversation_id).waiting_until is not None
    if last is None or last.id != run.id or last.active or waits:
        return []
    exchange = last_exchange(connection, run.conversation_id)
    return exchange if exchange and text_of(exchange[0].content) != PLACEHOLDER else []

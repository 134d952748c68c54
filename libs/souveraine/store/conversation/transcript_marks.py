"""Digests of the transcripts that stateless clients resend, by which their conversation is found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Index,
    Select,
    Table,
    Text,
    exists,
    insert,
    select,
    update,
)

from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.schema import belongs_to, messages, metadata, required, runs
from souveraine.v1.messages_pb2 import ROLE_SUMMARY

transcript_marks = Table(
    "transcript_marks",
    metadata,
    required("digest", Text),
    belongs_to("conversations", "conversation_id", index=True),
    Column("number", BigInteger),
    Column("run_id", Text),
    Column("reply", Text),
    Column("through", BigInteger),
    Index("marks_by_number", "digest", "number"),
    Index("marks_by_reply", "digest", "reply", "through"),
)
_MARK = transcript_marks.c
_DIGESTS_AT_ONCE = 200
ANY_REPLY = "forgotten"
"""Recorded for a reply that a forgetting changed, since its client has the words as they were."""


@dataclass(frozen=True)
class TranscriptMark:
    """Ties a point in a client's transcript to a place in a stored conversation."""

    digest: str
    """A hash of the agent's id and the transcript up to one of the client's messages."""
    conversation_id: str
    number: int | None
    """The number of that message in the conversation. None when the digest only leads to the reply."""
    run_id: str | None = None
    reply: str | None = None
    """A hash of the reply. For a run it is filled in when it is first looked for."""
    through: int | None = None
    """The number at which the reply ends."""


def add(connection: Connection, marks: Sequence[TranscriptMark]) -> None:
    if marks:
        connection.execute(insert(transcript_marks), list(map(vars, marks)))


def last_known(connection: Connection, digests: Sequence[str]) -> int | None:
    """The position of the last digest that has a mark. Usually that is the last of all."""
    if connection.scalar(select(exists().where(_MARK.digest == digests[-1]))):
        return len(digests) - 1
    for start in reversed(range(0, len(digests), _DIGESTS_AT_ONCE)):
        some = digests[start : start + _DIGESTS_AT_ONCE]
        if known := connection.scalars(select(_MARK.digest).distinct().where(_MARK.digest.in_(some))).all():
            return start + max(map(some.index, known))
    return None


def newest(connection: Connection, digest: str) -> TranscriptMark | None:
    query = select(transcript_marks).where(_MARK.digest == digest, _MARK.number.is_not(None))
    return _first(connection, query.order_by(_MARK.number.desc()))


def runs_without_reply(connection: Connection, digest: str) -> list[Run]:
    query = select(runs).join(transcript_marks, _MARK.run_id == runs.c.id)
    ended = query.where(_MARK.digest == digest, _MARK.reply.is_(None), runs.c.completed_at.is_not(None))
    return [run_from_row(row) for row in connection.execute(ended)]


def record_reply(connection: Connection, digest: str, run: Run, reply: str) -> None:
    which = (_MARK.digest == digest, _MARK.reply.is_(None), _MARK.run_id == run.id)
    connection.execute(update(transcript_marks).where(*which).values(reply=reply, through=run.last_number))


def with_reply(connection: Connection, digest: str, reply: str) -> TranscriptMark | None:
    """The mark with this digest and reply. Of several, one that nothing has continued comes first."""
    alike = select(transcript_marks).where(_MARK.digest == digest, _MARK.reply.in_([reply, ANY_REPLY]))
    alike = alike.order_by(_MARK.through.desc())
    at_end = alike.where(~_continues_after(_MARK.conversation_id, _MARK.through))
    return _first(connection, at_end) or _first(connection, alike)


def ends_at(connection: Connection, conversation_id: str, number: int) -> bool:
    """Whether the conversation has no later message and no active run."""
    return not connection.scalar(select(_continues_after(conversation_id, number)))


def _continues_after(
    conversation_id: ColumnElement[str] | str, number: ColumnElement[int] | int
) -> ColumnElement[bool]:
    m = messages.c
    later = exists().where(m.conversation_id == conversation_id, m.number > number, m.role != ROLE_SUMMARY)
    return later | exists().where(runs.c.conversation_id == conversation_id, runs.c.completed_at.is_(None))


def _first(connection: Connection, query: Select[Any]) -> TranscriptMark | None:
    row = connection.execute(query.limit(1)).first()
    return TranscriptMark(**row._mapping) if row else None

"""A stretch of a conversation around one message, with all that a person is shown beside the messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Connection, select

from souveraine.store.background import notices, whispers
from souveraine.store.background.whispers import Whisper
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.schema import messages, runs
from souveraine.v1.events_pb2 import Notice
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message

_ROW = messages.c


@dataclass(frozen=True)
class Stretch:
    messages: list[Message]
    has_older: bool
    has_newer: bool
    runs: dict[str, Run]
    """The runs that its messages belong to."""
    whispers: list[Whisper]
    notices: list[Notice]


def read_stretch(
    connection: Connection, conversation: Conversation, at: Message | None, before: int, after: int
) -> Stretch:
    """The messages around `at`, or the last ones. Those that were withdrawn are left out."""
    edge = history.NO_END if at is None else at.number
    older = [*islice(_shown(connection, conversation.id, edge, before + 1, backwards=True), before + 1)]
    newer = [*islice(_shown(connection, conversation.id, edge - 1, after + 2), after + 2)]
    shown = [*reversed(older[:before]), *newer[: after + 1]]
    has_older, has_newer = len(older) > before, len(newer) > after + 1
    made_by = select(runs).where(runs.c.id.in_({message.run_id for message in shown}))
    first = shown[0].number if has_older and shown else 0
    last = newer[-1].number if has_newer else history.NO_END
    return Stretch(
        shown,
        has_older,
        has_newer,
        {row.id: run_from_row(row) for row in connection.execute(made_by)},
        whispers.about(connection, [message.id for message in shown]),
        _untold(connection, conversation, notices.between(connection, conversation.agent_id, first, last)),
    )


def _shown(
    connection: Connection, conversation_id: str, edge: int, page: int, *, backwards: bool = False
) -> Iterator[Message]:
    query = select(_ROW.number, _ROW.body).where(_ROW.conversation_id == conversation_id)
    query = query.order_by(_ROW.number.desc() if backwards else _ROW.number).limit(page)
    while rows := connection.execute(
        query.where(_ROW.number < edge if backwards else _ROW.number > edge)
    ).all():
        stored = (Message.FromString(row.body) for row in rows)
        yield from (message for message in stored if message.left_out != LEFT_OUT_WITHDRAWN)
        edge = rows[-1].number


def _untold(connection: Connection, conversation: Conversation, given: Sequence[Notice]) -> list[Notice]:
    """The conversation's notices, without the thoughts that stand beside their causes as whispers."""
    own = [
        notice
        for notice in given
        if notice.conversation_id == conversation.id
        or (not notice.conversation_id and notice.created_at >= conversation.created_at)
    ]
    thoughts = {notice.surfacing.content for notice in own} - {""}
    told = whispers.already_told(connection, conversation.agent_id, thoughts)
    return [notice for notice in own if notice.surfacing.content not in told]

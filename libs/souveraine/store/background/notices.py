"""An agent's latest notices for clients. A notice is `carried` once the stream of a send has delivered it."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Index,
    LargeBinary,
    Table,
    Text,
    bindparam,
    delete,
    insert,
    select,
    true,
    update,
)

from souveraine.domain.ids import new_id
from souveraine.store.agent.agents import lock_agent, take_numbers
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import belongs_to, conversations, metadata, required
from souveraine.v1.events_pb2 import Notice

KEPT_PER_AGENT = 200

notices = Table(
    "notices",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    required("id", Text),
    belongs_to("conversations", "conversation_id", nullable=True),
    required("kind", Text),
    required("carried", Boolean),
    # The run whose stream waited for it.
    Column("awaited_by", Text),
    # A souveraine.v1.Notice.
    required("body", LargeBinary),
    Index("notices_by_conversation", "conversation_id"),
)

_UNCARRIED = Prepared(
    select(notices.c.kind, notices.c.conversation_id, notices.c.body)
    .where(notices.c.agent_id == bindparam("of_agent"), ~notices.c.carried)
    .order_by(notices.c.number)
)
_BETWEEN = Prepared(
    select(notices.c.body)
    .where(notices.c.agent_id == bindparam("of_agent"))
    .where(notices.c.number > bindparam("after"), notices.c.number <= bindparam("through"))
    .order_by(notices.c.number)
)


def add_notices(connection: Connection, agent_id: str, new: Sequence[Notice]) -> list[Notice]:
    """Stores notices. Returns the new ones, to be published once the transaction has committed."""
    if not new:
        return []
    lock_agent(connection, agent_id)
    added = [stored for notice in new if (stored := _add(connection, agent_id, notice)) is not None]
    mine = notices.c.agent_id == agent_id
    kept = select(notices.c.number).where(mine).order_by(notices.c.number.desc()).limit(KEPT_PER_AGENT)
    connection.execute(delete(notices).where(mine, notices.c.number.not_in(kept)))
    return added


def missed(
    connection: Connection, agent_id: str, conversation_id: str, kinds: Collection[str]
) -> list[Notice]:
    """The notices that no send has delivered. A synthesis is delivered only in its own conversation."""
    if not kinds:
        return []
    return [
        Notice.FromString(row.body)
        for row in _UNCARRIED.all(connection, {"of_agent": agent_id})
        if row.kind in kinds and (row.kind != "synthesis" or row.conversation_id == conversation_id)
    ]


def mark_carried(
    connection: Connection, agent_id: str, numbers: Collection[int], awaited_by: str | None = None
) -> None:
    lock_agent(connection, agent_id)
    which = (notices.c.agent_id == agent_id, notices.c.number.in_(numbers), ~notices.c.carried)
    connection.execute(update(notices).where(*which).values(carried=True, awaited_by=awaited_by))


def numbered(connection: Connection, agent_id: str, numbers: Collection[int]) -> list[Notice]:
    return _read(connection, agent_id, notices.c.number.in_(numbers))


def between(connection: Connection, agent_id: str, after: int, through: int) -> list[Notice]:
    span = {"of_agent": agent_id, "after": after, "through": through}
    return [Notice.FromString(row.body) for row in _BETWEEN.all(connection, span)]


def latest(connection: Connection, agent_id: str) -> list[Notice]:
    return _read(connection, agent_id, true())


def awaited(connection: Connection, agent_id: str, run_id: str) -> list[Notice]:
    return _read(connection, agent_id, notices.c.awaited_by == run_id)


def _read(connection: Connection, agent_id: str, condition: ColumnElement[bool]) -> list[Notice]:
    query = select(notices.c.body).where(notices.c.agent_id == agent_id, condition)
    return [Notice.FromString(body) for body in connection.scalars(query.order_by(notices.c.number))]


def _add(connection: Connection, agent_id: str, given: Notice) -> Notice | None:
    notice = Notice(id=new_id("notice"), created_at=time.time())
    notice.MergeFrom(given)
    if _read(connection, agent_id, notices.c.id == notice.id):
        return None
    notice.number = take_numbers(connection, agent_id, 1)
    row = {
        "agent_id": agent_id,
        "number": notice.number,
        "id": notice.id,
        # Null too if the conversation was deleted while the pass worked.
        "conversation_id": connection.scalar(
            select(conversations.c.id).where(conversations.c.id == notice.conversation_id)
        ),
        "kind": notice.WhichOneof("kind"),
        "carried": False,
        "body": notice.SerializeToString(),
    }
    connection.execute(insert(notices), row)
    return notice

"""What agents use, counted by purpose in buckets of ten seconds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Index,
    Insert,
    Table,
    Text,
    bindparam,
    case,
    func,
    select,
)

from souveraine.messages import total_usage
from souveraine.store.engine import upsert
from souveraine.store.prepared import Prepared
from souveraine.store.schema import agents, belongs_to, metadata, required
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, Message

TURN = "turn"
BUCKET_SECONDS = 10
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Counts:
    model_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    tool_calls: int = 0
    errors: int = 0
    denials: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


_COUNTED = list(Counts.__dataclass_fields__)

usage = Table(
    "usage",
    metadata,
    belongs_to("users", "user_id"),
    # The counts outlive their agent, or deleting it would lift its user's cap.
    Column("agent_id", Text, ForeignKey("agents.id", ondelete="SET NULL")),
    required("since", Double),
    required("day", BigInteger),
    required("purpose", Text),
    *(required(name, BigInteger) for name in _COUNTED),
    Index("usage_by_agent", "agent_id", "since", "purpose", unique=True),
    Index("usage_by_user", "user_id", "since"),
)
_SUMS = [func.coalesce(func.sum(usage.c[name]), 0) for name in _COUNTED]
_adding: dict[str, Prepared] = {}


def counts_of(messages: Sequence[Message], errors: int = 0) -> Counts:
    spent = total_usage(messages)
    return Counts(
        model_calls=sum(message.role == ROLE_ASSISTANT for message in messages),
        **{field.name: value for field, value in spent.ListFields()},
        tool_calls=sum(len(message.tool_calls) for message in messages),
        errors=errors + sum(message.role == ROLE_TOOL and message.failed for message in messages),
    )


def add(connection: Connection, agent_id: str, purpose: str, counts: Counts) -> None:
    if counts == Counts():
        return
    if (dialect := connection.dialect.name) not in _adding:
        _adding[dialect] = Prepared(_addition(connection))
    now = time.time()
    when = {"bucket": now - now % BUCKET_SECONDS, "of_day": int(now // DAY_SECONDS)}
    values = {f"more_{name}": count for name, count in vars(counts).items()}
    _adding[dialect].run(connection, {"of_agent": agent_id, "of_purpose": purpose, **when, **values})


def _addition(connection: Connection) -> Insert:
    # A resume begins a bucket, so that kill switches can count from it exactly.
    bucket = bindparam("bucket", type_=Double)
    row = select(
        agents.c.user_id,
        agents.c.id,
        case((agents.c.resumed_at > bucket, agents.c.resumed_at), else_=bucket),
        bindparam("of_day", type_=BigInteger),
        bindparam("of_purpose", type_=Text),
        *(bindparam(f"more_{name}", type_=BigInteger) for name in _COUNTED),
    ).where(agents.c.id == bindparam("of_agent"))
    adding = upsert(connection, usage).from_select(list(usage.c), row)
    sums = {name: usage.c[name] + adding.excluded[name] for name in _COUNTED}
    return adding.on_conflict_do_update(index_elements=["agent_id", "since", "purpose"], set_=sums)


def of_agent(connection: Connection, agent_id: str, since: float) -> Counts:
    return _total(connection, usage.c.agent_id == agent_id, since)


def of_user(connection: Connection, user_id: str, since: float) -> Counts:
    return _total(connection, usage.c.user_id == user_id, since)


def by_day(connection: Connection, agent_id: str, first_day: int) -> list[tuple[int, str, Counts]]:
    """Days are counted from the epoch, in UTC."""
    groups = (usage.c.day, usage.c.purpose)
    query = select(*groups, *_SUMS).where(
        usage.c.agent_id == agent_id, usage.c.since >= float(first_day * DAY_SECONDS)
    )
    rows = connection.execute(query.group_by(*groups).order_by(*groups))
    return [(day, purpose, Counts(*map(int, sums))) for day, purpose, *sums in rows]


def _total(connection: Connection, whose: ColumnElement[bool], since: float) -> Counts:
    return Counts(*map(int, connection.execute(select(*_SUMS).where(whose, usage.c.since >= since)).one()))

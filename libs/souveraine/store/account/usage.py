"""Usage counts by agent, purpose and model. They are kept in ten-second buckets, and later by the day."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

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
    delete,
    func,
    insert,
    select,
)

from souveraine.store.db.engine import upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, metadata, required, users
from souveraine.v1.messages_pb2 import ROLE_TOOL, Message, Usage

TURN = "turn"
OTHER_AGENTS = "other_agents"
"""What other agents spent on this one's messages. They count it too, so larger totals leave it out."""
BUCKET_SECONDS = 10
DAY_SECONDS = 86_400
_DAYS_AT_ONCE = 20
_CLOCK_SLACK_SECONDS = 60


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
    microdollars: int = 0
    stopped_calls: int = 0
    """Model calls that were billed but gave no reply: cancelled, broken off or empty."""
    estimated_calls: int = 0
    """Model calls whose tokens the provider did not count."""
    unpriced_calls: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def dollars(self) -> float:
        return self.microdollars / 1e6


_COUNTED = list(Counts.__dataclass_fields__)
_BUCKET = ("agent_id", "since", "purpose", "model")

usage = Table(
    "usage",
    metadata,
    belongs_to("users", "user_id"),
    # The counts outlive their agent, or deleting it would lift its user's cap.
    Column("agent_id", Text, ForeignKey("agents.id", ondelete="SET NULL")),
    required("since", Double),
    required("day", BigInteger),
    required("purpose", Text),
    # Empty for what is no model call, such as tool calls and denials.
    required("model", Text, server_default=""),
    *(required(name, BigInteger) for name in _COUNTED),
    Index("usage_by_agent", *_BUCKET, unique=True),
    Index("usage_by_day", "day"),
    Index("usage_by_user", "user_id", "since"),
)
_SUMS = [func.coalesce(func.sum(usage.c[name]), 0) for name in _COUNTED]
_ONCE = usage.c.purpose != OTHER_AGENTS
_adding: dict[str, Prepared] = {}


def counts_of(messages: Sequence[Message], errors: int = 0) -> Counts:
    """Counts the tool calls and errors in some messages. Bifrost counts the model calls."""
    return Counts(
        tool_calls=sum(len(message.tool_calls) for message in messages),
        errors=errors + sum(message.role == ROLE_TOOL and message.failed for message in messages),
    )


def model_call(spent: Usage, *, answered: bool) -> Counts:
    return Counts(
        model_calls=1,
        prompt_tokens=spent.prompt_tokens,
        completion_tokens=spent.completion_tokens,
        cached_tokens=spent.cached_tokens,
        reasoning_tokens=spent.reasoning_tokens,
        microdollars=round(spent.dollars * 1e6),
        stopped_calls=int(not answered),
        estimated_calls=int(spent.estimated),
        unpriced_calls=int(not spent.HasField("dollars")),
    )


def add(connection: Connection, agent_id: str, purpose: str, counts: Counts, model: str = "") -> None:
    if counts == Counts():
        return
    if (dialect := connection.dialect.name) not in _adding:
        _adding[dialect] = Prepared(_addition(connection))
    now = time.time()
    when = {"bucket": now - now % BUCKET_SECONDS, "of_day": int(now // DAY_SECONDS)}
    values = {f"more_{name}": count for name, count in vars(counts).items()}
    whose = {"of_agent": agent_id, "of_purpose": purpose, "of_model": model}
    _adding[dialect].run(connection, whose | when | values)


def _addition(connection: Connection) -> Insert:
    # A resume begins a bucket, so that kill switches can count from it exactly.
    bucket = bindparam("bucket", type_=Double)
    row = select(
        agents.c.user_id,
        agents.c.id,
        case((agents.c.resumed_at > bucket, agents.c.resumed_at), else_=bucket),
        bindparam("of_day", type_=BigInteger),
        bindparam("of_purpose", type_=Text),
        bindparam("of_model", type_=Text),
        *(bindparam(f"more_{name}", type_=BigInteger) for name in _COUNTED),
    ).where(agents.c.id == bindparam("of_agent"))
    adding = upsert(connection, usage).from_select(list(usage.c), row)
    sums = {name: usage.c[name] + adding.excluded[name] for name in _COUNTED}
    return adding.on_conflict_do_update(index_elements=_BUCKET, set_=sums)


def roll_up(connection: Connection, today: int) -> bool:
    """Merges a batch of old buckets into one row a day. Returns whether more are left.

    Yesterday's buckets stay, since kill switches count the last 24 hours.
    """
    c = usage.c
    old = select(c.user_id, c.agent_id, c.day).where(c.day < today - 1, c.since > c.day * DAY_SECONDS)
    days = connection.execute(old.distinct().limit(_DAYS_AT_ONCE)).all()
    for user_id, agent_id, day in days:
        # Summed from what the deletion returns, so that two workers cannot count a row twice.
        buckets = delete(usage).where(c.user_id == user_id, c.agent_id == agent_id, c.day == day)
        totals = defaultdict[tuple[str, str], Counter[str]](Counter)
        for row in connection.execute(buckets.returning(usage)).mappings():
            totals[row["purpose"], row["model"]].update({name: row[name] for name in _COUNTED})
        whose = {"user_id": user_id, "agent_id": agent_id, "day": day, "since": day * DAY_SECONDS}
        for (purpose, model), counts in totals.items():
            connection.execute(insert(usage), {**whose, "purpose": purpose, "model": model, **counts})
    return len(days) == _DAYS_AT_ONCE


def of_agent(connection: Connection, agent_id: str, since: float) -> Counts:
    return _total(connection, usage.c.agent_id == agent_id, since)


def of_each_agent(connection: Connection, since: float) -> dict[str, Counts]:
    """By id, what the agents that did anything have used since then, or since they were last resumed."""
    c = usage.c
    query = select(c.agent_id, *_SUMS).join(agents).group_by(c.agent_id)
    recent = (c.day >= int(since // DAY_SECONDS), c.since.between(since, time.time() + _CLOCK_SLACK_SECONDS))
    rows = connection.execute(query.where(*recent, c.since >= func.coalesce(agents.c.resumed_at, 0)))
    return {agent_id: Counts(*map(int, sums)) for agent_id, *sums in rows}


def of_user(connection: Connection, user_id: str, since: float) -> Counts:
    return _total(connection, (usage.c.user_id == user_id) & _ONCE, since)


def of_server(connection: Connection, since: float) -> Counts:
    return _total(connection, (usage.c.day >= int(since // DAY_SECONDS)) & _ONCE, since)


def by_day(connection: Connection, agent_id: str, first_day: int) -> list[tuple[int, str, str, Counts]]:
    """An agent's usage by day, purpose and model. Days are counted from the epoch, in UTC.

    Tool calls, errors and denials have no model, and join the first row of their day and purpose.
    """
    groups = (usage.c.day, usage.c.purpose, usage.c.model)
    query = select(*groups, *_SUMS).where(
        usage.c.agent_id == agent_id, usage.c.since >= float(first_day * DAY_SECONDS)
    )
    found = connection.execute(query.group_by(*groups).order_by(*groups))
    rows = {(day, purpose, model): [*map(int, sums)] for day, purpose, model, *sums in found}
    for own, following in pairwise([*rows]):
        if own == (*following[:2], "") and not Counts(*rows[own]).model_calls:
            rows[following] = [a + b for a, b in zip(rows.pop(own), rows[following], strict=True)]
    return [(*key, Counts(*sums)) for key, sums in rows.items()]


@dataclass(frozen=True)
class Spending:
    """One day's calls of one agent to one model. A deleted agent has no id and no name."""

    day: int
    user: str
    agent_id: str | None
    agent_name: str | None
    model: str
    counts: Counts


def spending(connection: Connection, user_id: str | None, first_day: int) -> list[Spending]:
    """A user's, or with None everyone's."""
    groups = (usage.c.day, users.c.name, usage.c.agent_id, agents.c.name, usage.c.model)
    tables = usage.join(users, usage.c.user_id == users.c.id).outerjoin(
        agents, usage.c.agent_id == agents.c.id
    )
    query = (
        select(*groups, *_SUMS)
        .select_from(tables)
        .where(usage.c.day >= first_day, usage.c.model_calls > 0, _ONCE)
    )
    if user_id:
        query = query.where(usage.c.user_id == user_id)
    return [
        Spending(day, user, agent_id, name, model, Counts(*map(int, sums)))
        for day, user, agent_id, name, model, *sums in connection.execute(
            query.group_by(*groups).order_by(*groups)
        )
    ]


def _total(connection: Connection, whose: ColumnElement[bool], since: float) -> Counts:
    # Rows written while the clock was ahead are left out, or they would count until it caught up.
    query = select(*_SUMS).where(whose, usage.c.since.between(since, time.time() + _CLOCK_SLACK_SECONDS))
    return Counts(*map(int, connection.execute(query).one()))

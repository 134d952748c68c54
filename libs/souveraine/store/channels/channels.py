"""Agents' channels. One gateway at a time holds a channel's lease, and only it receives and sends."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    delete,
    select,
    tuple_,
    update,
)

from souveraine.errors import Conflict, NotFound, TooLarge
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation.conversations import (
    Conversation,
    default_conversation_id,
    get_conversation,
)
from souveraine.store.conversation.runs import Run, run_from_row
from souveraine.store.db.engine import Now, upsert
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.schema import agents, belongs_to, metadata, required, runs, select_fields

MAX_CHANNELS_PER_AGENT = 10

channels = Table(
    "channels",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    required("kind", Text),
    Column("api_url", Text),
    # Whether an operator, or the owner of a server without keys, chose `api_url`, which may then be private.
    required("trusted_url", Boolean),
    required("name", Text),
    # A digest of the bot's identity, since two channels would take each other's messages.
    Column("account", Text),
    required("sealed_token", Text),
    required("sealed_state", Text, default=""),
    # Null until a person has paired. For ntfy it is the topic.
    Column("chat", Text),
    Column("sender", Text),
    Column("sender_name", Text),
    # Null for the agent's default conversation. It is no foreign key, so that a deletion is noticed.
    Column("conversation_id", Text),
    Column("pairing_digest", Text),
    Column("pairing_expires_at", Double),
    required("pairing_guesses", JSON),
    # Such as "22:00-07:00", in the agent's time zone.
    Column("quiet_hours", Text),
    required("claims", Integer),
    required("lease_until", Double),
    # Why receiving fails, and since when. Null while it works.
    Column("last_error", Text),
    Column("failing_since", Double),
    Column("last_ok_at", Double),
    required("created_at", Double),
    Index("channels_by_agent", "agent_id", "created_at"),
    Index("channels_by_account", "account", unique=True),
    Index("channels_by_lease", "lease_until"),
)
_ROW = channels.c


@dataclass(frozen=True)
class ChannelRecord:
    """A row as it was when read. `claims` names the lease of the gateway that claimed it."""

    id: str
    agent_id: str
    kind: str
    name: str
    sealed_token: str = field(repr=False)
    api_url: str | None = None
    trusted_url: bool = False
    account: str | None = None
    chat: str | None = None
    sender: str | None = None
    sender_name: str | None = None
    conversation_id: str | None = None
    pairing_digest: str | None = None
    pairing_expires_at: float | None = None
    pairing_guesses: dict[str, int] = field(default_factory=dict)
    quiet_hours: str | None = None
    claims: int = 0
    lease_until: float = 0
    last_error: str | None = None
    failing_since: float | None = None
    last_ok_at: float | None = None
    created_at: float = field(default_factory=time.time)


_RECORDS = select_fields(channels, ChannelRecord)


def create_channel(connection: Connection, record: ChannelRecord) -> None:
    lock_agent(connection, record.agent_id)
    if len(list_channels(connection, record.agent_id)) >= MAX_CHANNELS_PER_AGENT:
        raise TooLarge(f"an agent has at most {MAX_CHANNELS_PER_AGENT} channels")
    new = upsert(connection, channels).values(vars(record)).on_conflict_do_nothing()
    if connection.scalar(new.returning(_ROW.id)) is None:
        raise Conflict(f"{record.name} is already a channel on this server: remove that, or use another bot")


def list_channels(connection: Connection, agent_id: str) -> list[ChannelRecord]:
    query = _RECORDS.where(_ROW.agent_id == agent_id).order_by(_ROW.created_at)
    return [ChannelRecord(*row) for row in connection.execute(query)]


def all_channels(connection: Connection) -> list[ChannelRecord]:
    return [ChannelRecord(*row) for row in connection.execute(_RECORDS.order_by(_ROW.created_at))]


def get_channel(connection: Connection, channel_id: str, agent_id: str | None = None) -> ChannelRecord:
    row = connection.execute(_RECORDS.where(_ROW.id == channel_id)).first()
    if row is None or agent_id not in (None, row.agent_id):
        raise NotFound(f"Channel {channel_id} not found")
    return ChannelRecord(*row)


def update_channel(connection: Connection, channel_id: str, /, **values: Any) -> None:
    connection.execute(update(channels).where(_ROW.id == channel_id).values(values))


def delete_channel(connection: Connection, record: ChannelRecord) -> None:
    lock_agent(connection, record.agent_id)
    connection.execute(delete(channels).where(_ROW.id == record.id))


def sealed_state(connection: Connection, channel_id: str) -> str:
    """Apart from the record, since the keys of an encrypted chat can be large."""
    return connection.scalar(select(_ROW.sealed_state).where(_ROW.id == channel_id)) or ""


def conversation_of(connection: Connection, record: ChannelRecord) -> Conversation:
    """The channel's conversation, or the agent's default one if that has been deleted."""
    if record.conversation_id:
        with suppress(NotFound):
            return get_conversation(connection, record.conversation_id)
    return get_conversation(connection, default_conversation_id(record.agent_id))


def active_runs(connection: Connection, record: ChannelRecord) -> list[Run]:
    """The runs under way that the channel's person started, in any conversation."""
    query = select(runs).where(runs.c.agent_id == record.agent_id, runs.c.completed_at.is_(None))
    return [
        run for run in map(run_from_row, connection.execute(query)) if run.request.channel_id == record.id
    ]


def unclaimed(connection: Connection, most: int) -> list[str]:
    query = select(_ROW.id).join(agents).where(_ROW.lease_until <= Now(), agents.c.transition.is_(None))
    return list(connection.scalars(query.limit(most)))


def claim(connection: Connection, channel_id: str, seconds: float) -> ChannelRecord | None:
    """Takes the lease for `seconds`. None if another gateway holds it."""
    free = update(channels).where(_ROW.id == channel_id, _ROW.lease_until <= Now())
    if not connection.execute(free.values(claims=_ROW.claims + 1, lease_until=Now() + seconds)).rowcount:
        return None
    return get_channel(connection, channel_id)


def extend_leases(connection: Connection, held: Sequence[ChannelRecord], seconds: float) -> dict[str, str]:
    """Renews leases, or with zero seconds gives them up. Returns the sealed token of each one still held."""
    mine = tuple_(_ROW.id, _ROW.claims).in_([(record.id, record.claims) for record in held])
    query = update(channels).where(mine).values(lease_until=Now() + seconds)
    return {
        row.id: row.sealed_token for row in connection.execute(query.returning(_ROW.id, _ROW.sealed_token))
    }


def lock_held(connection: Connection, held: ChannelRecord) -> ChannelRecord:
    """Locks the agent and then the row, and returns it as it is now. Raises `LeaseLost` if it is not ours."""
    connection.execute(
        select(agents.c.id).where(agents.c.id == held.agent_id).with_for_update(key_share=True)
    )
    query = _RECORDS.where(_ROW.id == held.id, _ROW.claims == held.claims).with_for_update(key_share=True)
    if (row := connection.execute(query).first()) is None:
        raise LeaseLost
    return ChannelRecord(*row)


def record_health(connection: Connection, held: ChannelRecord, error: str | None) -> None:
    since, now = lock_held(connection, held).failing_since, time.time()
    if error:
        update_channel(connection, held.id, last_error=error, failing_since=since or now)
    else:
        update_channel(connection, held.id, last_error=None, failing_since=None, last_ok_at=now)

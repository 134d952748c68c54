"""The core tables; a subject's module may declare more. A change to any table needs a migration.

Times are seconds since the epoch.
"""

import time
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    Table,
    Text,
    false,
    select,
    text,
)

metadata = MetaData()


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def belongs_to(table: str, name: str, **options: Any) -> Column[str]:
    """A foreign key column whose row is deleted with the row that it names."""
    return Column(name, Text, ForeignKey(f"{table}.id", ondelete="CASCADE"), **{"nullable": False, **options})


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def select_fields(table: Table, record: type[Any]) -> Select[*tuple[Any, ...]]:
    """Selects the columns that a dataclass has fields for, in the fields' order."""
    return select(*(table.c[field.name] for field in fields(record)))


users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text, unique=True),
    required("created_at", Double),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("digest", Text, unique=True),
    required("operator", Boolean),
    required("created_at", Double),
    Column("revoked_at", Double),
    # No foreign key: the key must outlive its agent, and stay limited.
    Column("agent_id", Text),
    required("read_only", Boolean, server_default=false()),
    Column("label", Text),
)

agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("name", Text),
    Column("description", Text),
    required("shard", Integer),
    required("public_key", Text),
    required("config", JSON),
    # "creating" or "deleting" while memfs has yet to confirm it; otherwise null.
    Column("transition", Text),
    Column("creation_request", LargeBinary),
    # Numbers the agent's messages and tasks. Taking one locks the row, so they commit in order.
    required("counter", BigInteger),
    required("created_at", Double),
    required("updated_at", Double),
    Column("last_run_at", Double),
    Column("last_stop_reason", Text),
    # The signature of the agent's own constitution; null while the default holds.
    Column("constitution", Text),
    # The action and the reason of the kill switch that has halted or paused the agent.
    Column("stop", JSON(none_as_null=True)),
    Column("resumed_at", Double),
    # An `exposure.Exposure`.
    required("exposure", Integer, server_default="0"),
    Index("agents_by_user", "user_id", "created_at"),
    Index("agents_by_name", "name", "user_id", "created_at"),
    partial_index("agents_in_transition", "transition", where="transition IS NOT NULL"),
)

agent_tags = Table(
    "agent_tags",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("tag", Text, primary_key=True),
    required("position", Integer),
)

# The folders, archives and shared blocks that each agent's config names, so that their holders can be found.
agent_holdings = Table(
    "agent_holdings",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("held_id", Text, primary_key=True),
    Index("agent_holdings_by_held", "held_id"),
)

tools = Table(
    "tools",
    metadata,
    Column("id", Text, primary_key=True),
    # Null for the server's own tools.
    belongs_to("users", "user_id", nullable=True),
    required("name", Text),
    required("kind", Text),
    required("description", Text),
    required("parameters", JSON),
    required("is_default", Boolean),
    required("requires_approval", Boolean),
    # Whatever else the tool's kind needs in order to run it.
    required("definition", JSON),
    required("created_at", Double),
    Index("tools_by_name", "user_id", "name", unique=True),
)

agent_tools = Table(
    "agent_tools",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    belongs_to("tools", "tool_id", primary_key=True),
    # Null follows the tool's own setting.
    Column("requires_approval", Boolean),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    required("is_default", Boolean),
    required("hidden", Boolean),
    Column("title", Text),
    Column("description", Text),
    required("model_options", JSON),
    # The message that stands in for what compaction took out of the context.
    Column("summary_message_id", Text),
    # Set while the last reply has calls that wait for a client.
    Column("waiting_until", Double),
    required("created_at", Double),
    required("updated_at", Double),
    Column("last_message_at", Double),
    Column("archived_at", Double),
    Column("isolated_blocks", JSON(none_as_null=True)),
    Index("conversations_by_agent", "agent_id", "created_at"),
    partial_index("conversations_waiting", "waiting_until", where="waiting_until IS NOT NULL"),
    partial_index(
        "conversations_waiting_by_agent", "agent_id", "created_at", where="waiting_until IS NOT NULL"
    ),
    Index("conversations_by_time", "created_at"),
    Index("conversations_by_activity", text("coalesce(last_message_at, created_at)")),
)

messages = Table(
    "messages",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("conversations", "conversation_id"),
    required("number", BigInteger),
    required("role", Integer),
    Column("otid", Text),
    # 1 while the message belongs in prompts; otherwise null.
    Column("in_context", Integer),
    required("tokens", Integer),
    # A souveraine.v1.Message.
    required("body", LargeBinary),
    # Orders the messages of different agents. A message's own time may be any, if it was imported.
    required("stored_at", Double, default=time.time, server_default="0"),
    Index("messages_in_order", "conversation_id", "number", unique=True),
    Index("messages_by_time", "stored_at", "number"),
    partial_index("messages_in_context", "conversation_id", "number", where="in_context IS NOT NULL"),
    partial_index("messages_by_otid", "conversation_id", "otid", where="otid IS NOT NULL", unique=True),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    belongs_to("conversations", "conversation_id"),
    required("status", Text),
    required("request", JSON),
    # The run's input is numbered from first_number and its output from first_output.
    required("first_number", BigInteger),
    required("first_output", BigInteger),
    Column("last_number", BigInteger),
    # How many times a worker has claimed it. Only the latest claim may write.
    required("claims", Integer),
    required("lease_until", Double),
    Column("stop_reason", Text),
    Column("error", Text),
    required("created_at", Double),
    Column("completed_at", Double),
    # How the last attempt at its callback went: `sent_at`, `status_code` and `error`.
    Column("callback", JSON(none_as_null=True)),
    partial_index("one_active_run", "conversation_id", where="completed_at IS NULL", unique=True),
    partial_index("active_runs_by_agent", "agent_id", "created_at", where="completed_at IS NULL"),
    Index("runs_by_time", "created_at"),
    Index("runs_by_agent", "agent_id", "created_at"),
    Index("runs_by_conversation", "conversation_id", "created_at"),
    Index("runs_in_order", "agent_id", "first_number"),
)

tasks = Table(
    "tasks",
    metadata,
    Column("pass_name", Text, primary_key=True),
    belongs_to("agents", "agent_id", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    required("conversation_id", Text),
    required("first_number", BigInteger),
    required("details", JSON),
    required("created_at", Double),
)

passes = Table(
    "passes",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("name", Text, primary_key=True),
    # The number of the last task that was handled.
    required("cursor", BigInteger),
    required("claims", BigInteger),
    # Held by a worker, or resting after a failure, until then.
    required("lease_until", Double),
    required("failures", Integer),
    Column("last_success_at", Double),
    Column("last_error", Text),
    # Whether `lease_until` is the end of a rest, and not of a worker's hold.
    required("resting", Boolean, server_default=false()),
    # Billed model calls since the pass last made progress.
    required("paid_calls", Integer, server_default="0"),
    # It has had all the paid calls that it may, and waits for a change or for a person.
    required("paused", Boolean, server_default=false()),
    # While it rests or is paused, a digest of the models and settings under which it failed.
    Column("failed_under", Text),
    # How many exchanges it has given up on since a person last resumed it, and why the latest.
    required("set_aside", Integer, server_default="0"),
    Column("last_set_aside", Text),
    partial_index("passes_failed", "name", where="failed_under IS NOT NULL"),
)

# Where deleted things stood in their lists, so that a client can delete while it pages.
tombstones = Table(
    "tombstones", metadata, Column("id", Text, primary_key=True), required("created_at", Double)
)

"""Adds the indexes that keep a page's cost the same at any size, and finds each holding's agents."""

import sqlalchemy as sa
from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    holdings = op.create_table(
        "agent_holdings",
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("held_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("agent_id", "held_id"),
    )
    op.create_index("agent_holdings_by_held", "agent_holdings", ["held_id"], unique=False)
    op.create_index("agents_by_name", "agents", ["name", "user_id", "created_at"], unique=False)
    op.create_index("conversations_by_time", "conversations", ["created_at"], unique=False)
    op.create_index(
        "conversations_waiting_by_agent",
        "conversations",
        ["agent_id", "created_at"],
        unique=False,
        sqlite_where=sa.text("waiting_until IS NOT NULL"),
        postgresql_where=sa.text("waiting_until IS NOT NULL"),
    )
    op.create_index("documents_by_name", "documents", ["name", "folder_id", "created_at"], unique=False)
    op.create_index("identities_by_user", "identities", ["user_id", "created_at"], unique=False)
    op.create_index("messages_by_time", "messages", ["stored_at", "number"], unique=False)
    op.create_index("outbox_by_time", "outbox", ["agent_id", "created_at"], unique=False)
    op.create_index(
        "active_runs_by_agent",
        "runs",
        ["agent_id", "created_at"],
        unique=False,
        sqlite_where=sa.text("completed_at IS NULL"),
        postgresql_where=sa.text("completed_at IS NULL"),
    )
    op.create_index("runs_by_time", "runs", ["created_at"], unique=False)
    op.create_index(
        "conversations_by_activity", "conversations", [sa.text("coalesce(last_message_at, created_at)")]
    )
    agents = sa.table("agents", sa.column("id"), sa.column("config", sa.JSON()))
    rows = [
        {"agent_id": agent_id, "held_id": held_id}
        for agent_id, config in op.get_bind().execute(sa.select(agents))
        for held_id in {
            *config.get("folders", ()),
            *config.get("archives", ()),
            *config.get("shared_blocks", {}).values(),
        }
    ]
    op.bulk_insert(holdings, rows)

"""MCP sessions, OAuth tokens and sign-ins, and what a listing left out."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.create_table(
        "mcp_oauth_values",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("server_id", sa.Text(), nullable=False),
        sa.Column("sealed_value", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["mcp_servers.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_mcp_oauth_values_server_id"), "mcp_oauth_values", ["server_id"], unique=False)
    op.create_table(
        "mcp_sign_ins",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("server_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["mcp_servers.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_mcp_sign_ins_server_id"), "mcp_sign_ins", ["server_id"], unique=False)
    op.create_table(
        "mcp_sessions",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("server_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=True),
        sa.Column("conversation_id", sa.Text(), nullable=True),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("ended_because", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["server_id"], ["mcp_servers.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_mcp_sessions_agent_id"), "mcp_sessions", ["agent_id"], unique=False)
    op.create_index(
        op.f("ix_mcp_sessions_conversation_id"), "mcp_sessions", ["conversation_id"], unique=False
    )
    op.create_index(op.f("ix_mcp_sessions_server_id"), "mcp_sessions", ["server_id"], unique=False)
    op.add_column("mcp_servers", sa.Column("error", sa.Text(), nullable=True))
    op.add_column("mcp_servers", sa.Column("skipped_tools", sa.JSON(), server_default="[]", nullable=False))

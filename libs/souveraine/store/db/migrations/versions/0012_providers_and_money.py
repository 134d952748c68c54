"""Providers added at run time, models' dialects, money in the usage, and passes that pause."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "providers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "model_dialects",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("dialect", sa.JSON(), nullable=False),
        sa.Column("learned_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("model"),
    )
    op.add_column("usage", sa.Column("model", sa.Text(), server_default="", nullable=False))
    for name in ("microdollars", "stopped_calls", "estimated_calls", "unpriced_calls"):
        op.add_column("usage", sa.Column(name, sa.BigInteger(), server_default="0", nullable=False))
    op.execute("UPDATE usage SET unpriced_calls = model_calls")
    op.drop_index("usage_by_agent", "usage")
    op.create_index("usage_by_agent", "usage", ["agent_id", "since", "purpose", "model"], unique=True)
    op.create_index("usage_by_day", "usage", ["day"], unique=False)
    for name in ("paid_calls", "set_aside"):
        op.add_column("passes", sa.Column(name, sa.Integer(), server_default="0", nullable=False))
    for name in ("resting", "paused"):
        op.add_column("passes", sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False))
    for name in ("failed_under", "last_set_aside"):
        op.add_column("passes", sa.Column(name, sa.Text(), nullable=True))
    op.execute("UPDATE passes SET resting = TRUE WHERE failures > 0")
    failed = sa.text("failed_under IS NOT NULL")
    op.create_index("passes_failed", "passes", ["name"], sqlite_where=failed, postgresql_where=failed)

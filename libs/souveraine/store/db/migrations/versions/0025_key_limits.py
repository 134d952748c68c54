"""Keys that are limited to one agent, or to reading."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("agent_id", sa.Text(), nullable=True))
    op.add_column("api_keys", sa.Column("read_only", sa.Boolean(), nullable=False, server_default=sa.false()))

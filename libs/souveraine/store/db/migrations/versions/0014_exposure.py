"""How far outside text may have reached into what each agent keeps."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("agents", sa.Column("exposure", sa.Integer(), server_default="0", nullable=False))
    # Nothing tells what an agent has read in conversations that are deleted by now.
    op.execute("UPDATE agents SET exposure = 2 WHERE last_run_at IS NOT NULL")

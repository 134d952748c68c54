"""Adds the saves that clients have named."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.create_table(
        "saves",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("held_path", sa.Text(), nullable=True),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("saves_by_age", "saves", ["began_at"], unique=False)
    op.create_index("saves_by_held_path", "saves", ["held_path"], unique=True)

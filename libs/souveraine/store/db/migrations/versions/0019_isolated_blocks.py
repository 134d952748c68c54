"""The blocks of which a conversation has its own copy."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("conversations", sa.Column("isolated_blocks", sa.JSON(none_as_null=True), nullable=True))

"""When each agenda was written, which tells that the clock was set back."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("agendas", sa.Column("written_at", sa.Double(), server_default="0", nullable=False))
    # As if far ahead, so that each is looked at once: a jump of the clock may have frozen it already.
    op.execute("UPDATE agendas SET written_at = 1e12")

"""An index from which each folder's next document is read."""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    op.create_index(
        "documents_queued",
        "documents",
        ["folder_id", "attachment", "created_at"],
        unique=False,
        sqlite_where=sa.text("status NOT IN ('uploading', 'completed', 'error')"),
        postgresql_where=sa.text("status NOT IN ('uploading', 'completed', 'error')"),
    )

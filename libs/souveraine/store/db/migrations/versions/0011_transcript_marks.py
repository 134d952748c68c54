"""Where OpenAI clients' transcripts stand among the conversations."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "transcript_marks",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=True),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("through", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], ondelete="CASCADE"),
    )
    op.create_index(
        op.f("ix_transcript_marks_conversation_id"), "transcript_marks", ["conversation_id"], unique=False
    )
    op.create_index("marks_by_number", "transcript_marks", ["digest", "number"], unique=False)
    op.create_index("marks_by_reply", "transcript_marks", ["digest", "reply", "through"], unique=False)

"""Copy each study's site to its follow-ups, so that one site's lists are read from an index."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

BY_SITE = ("site", "state", "action", "routine", "due_on", "id"), ("site", "handled_at")


def upgrade() -> None:
    # With a default, SQLite need not rebuild the table.
    op.add_column("follow_ups", sa.Column("site", sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE follow_ups SET site = (SELECT site FROM studies WHERE studies.id = follow_ups.study_id)")
    for columns in BY_SITE:
        op.create_index(f"ix_follow_ups_{'_'.join(columns)}", "follow_ups", columns)

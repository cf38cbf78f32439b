"""List the files that are to be removed, so that an erasure that is stopped after its commit can be finished."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "pending_removals",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("file", sa.Text()),
        sqlite_autoincrement=True,
    )

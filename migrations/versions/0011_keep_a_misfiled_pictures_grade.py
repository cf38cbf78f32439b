"""Let a photograph keep the grade that a reader gave it under a patient who has since been erased."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("photographs", sa.Column("misfiled_as", sa.String(16)))

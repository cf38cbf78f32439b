"""Remember who was erased, and put back on the recall list the rescreens that release 0.1.0 marked done."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "erased",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_erased"),
    )
    # That release listed a rescreen from the day it was signed, so "done" cleared the list and booked nothing.
    op.execute(
        "UPDATE follow_ups SET booked_at = NULL, state = CASE WHEN state = 'booked' THEN 'open' ELSE state END "
        "WHERE action = 'rescreen' AND version = 0 AND booked_at IS NOT NULL"
    )

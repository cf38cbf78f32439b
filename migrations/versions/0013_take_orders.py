"""Keep orders, and each patient's address and doctor."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXTS = (
    "site issuer accession_number study_uid placer_number placer_issuer filler_number filler_issuer "
    "requested_procedure_id step_id procedure modality station referrer ethnic_group"
)


def upgrade() -> None:
    op.create_table(
        "orders",
        sa.Column("id", ID, nullable=False),
        sa.Column("person_id", ID, nullable=False),
        sa.Column("follow_up_id", ID),
        sa.Column("placed_at", sa.DateTime(), nullable=False),
        sa.Column("scheduled_on", sa.Date(), nullable=False),
        sa.Column("scheduled_time", sa.Time()),
        sa.Column("cancelled", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in TEXTS.split()),
        sa.PrimaryKeyConstraint("id", name="pk_orders"),
        sa.ForeignKeyConstraint(["site"], ["sites.name"], name="fk_orders_site"),
        sa.ForeignKeyConstraint(["person_id"], ["patients.id"], name="fk_orders_person_id"),
        sa.ForeignKeyConstraint(["follow_up_id"], ["follow_ups.id"], name="fk_orders_follow_up_id"),
        sqlite_autoincrement=True,
    )
    for name in ("person_id", "follow_up_id", "accession_number", "study_uid", "placer_number", "filler_number"):
        op.create_index(f"ix_orders_{name}", "orders", [name])
    op.create_index("ix_orders_site_scheduled_on", "orders", ["site", "scheduled_on"])
    op.create_table(
        "contacts",
        sa.Column("person_id", ID, nullable=False),
        sa.Column("contact", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("person_id", name="pk_contacts"),
        sa.ForeignKeyConstraint(["person_id"], ["patients.id"], name="fk_contacts_person_id"),
    )

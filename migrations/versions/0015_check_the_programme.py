"""Replace the programme's running totals with one row for each study, and add the watch on its cameras."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WORDS = ("site", "camera", "reader", "age", "sex", "ethnic_group", "model_version")
COUNTS = ("patients", "ungradable", "photographs", "unusable_photographs", "agreed", "referred", "first_referred")
COUNTS_IF_ANY = ("minutes_to_read", "days_to_be_seen", "agreed_twice")
NEEDED = ("site", "camera", "reader", *COUNTS, "glaucoma", *COUNTS_IF_ANY)
INDEXES = {
    "by_camera": ("month", *NEEDED),
    "by_reader": ("month", "reader", *NEEDED),
    "by_patient": ("month", "age", "sex", "ethnic_group", *NEEDED),
    "for_accuracy": ("site", "camera", "stratum", "diseased", "age", "sex", "ethnic_group", "month", "reader"),
    "for_thresholds": ("site", "camera", "model_version"),
}


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def create_table(table: str, key: str, targets: dict[str, str], *columns: sa.Column[Any]) -> None:
    references = [sa.ForeignKeyConstraint([name], [to], name=f"fk_{table}_{name}") for name, to in targets.items()]
    op.create_table(table, sa.Column(key, INTEGER, primary_key=True, autoincrement=not targets), *columns, *references)


def upgrade() -> None:
    op.add_column("studies", sa.Column("ethnic_group", sa.Text(), nullable=False, server_default=""))
    op.add_column("cameras", sa.Column("device", sa.Text(), nullable=False, server_default=""))
    op.drop_table("programme_counts")
    op.drop_table("study_counts")

    create_table(
        "programme_studies",
        "study_id",
        {"study_id": "studies.id"},
        sa.Column("month", sa.Date()),
        *required(sa.Text(), *WORDS),
        *required(sa.Integer(), *COUNTS, "glaucoma"),
        *required(INTEGER, "revision"),
        *(sa.Column(name, sa.Integer()) for name in (*COUNTS_IF_ANY, "flagged_up_to")),
        *(sa.Column(name, sa.String(16)) for name in ("stratum", "machine_grade")),
        sa.Column("diseased", sa.Boolean()),
    )
    # A row with no month is filled in by housekeeping while the service runs, so that the upgrade does not wait.
    blanks = dict.fromkeys(WORDS, "''") | dict.fromkeys((*COUNTS, "glaucoma", "revision"), "0")
    op.execute(f"""
        INSERT INTO programme_studies (study_id, {", ".join(blanks)})
        SELECT id, {", ".join(blanks.values())} FROM studies WHERE NOT backfill AND revision > 0
    """)
    for name, columns in INDEXES.items():
        op.create_index(f"ix_programme_studies_{name}", "programme_studies", list(dict.fromkeys(columns)))

    create_table(
        "observed_photographs",
        "photograph_id",
        {"photograph_id": "photographs.id", "study_id": "studies.id"},
        *required(INTEGER, "study_id"),
        *required(sa.Text(), "site", "camera", "model_version", "observation"),
        *required(sa.Date(), "day"),
    )
    op.create_index("ix_observed_photographs_study_id", "observed_photographs", ["study_id"])
    op.create_index("ix_observed_photographs_site_camera_day", "observed_photographs", ["site", "camera", "day"])
    create_table(
        "camera_watches",
        "camera_id",
        {"camera_id": "cameras.id"},
        *required(INTEGER, "studies", "accepted_up_to"),
        *required(sa.Text(), "site", "alerts", "accepted", "charts"),
    )
    create_table(
        "weights_in_use",
        "id",
        {},
        *required(sa.DateTime(), "since"),
        *required(sa.Text(), "model_version"),
        *required(sa.Double(), "suspect_probability", "high_probability"),
    )

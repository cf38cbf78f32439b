"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("study_id", INTEGER, nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_at", "audit", ["at"])
    op.create_index("ix_audit_study_id", "audit", ["study_id"])
    op.create_index("ix_audit_user_name_at", "audit", ["user_name", "at"])

    op.create_table(
        "backfills",
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("send_results", sa.Boolean(), nullable=False),
        sa.Column("requested_at", sa.DateTime(), nullable=False),
        sa.Column("fetched_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("study_uid", name="pk_backfills"),
    )
    op.create_table(
        "failed_sign_ins",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name_hash", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_failed_sign_ins"),
    )
    op.create_table(
        "heartbeats",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("lanes", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", INTEGER, nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_heartbeats"),
    )
    op.create_table(
        "installation",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_installation"),
    )
    op.create_table(
        "one_eyed_patients",
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("eye", sa.String(16), nullable=False),
        sa.Column("recorded_by", sa.Text(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("patient_id", "issuer", name="pk_one_eyed_patients"),
    )
    op.create_table(
        "outages",
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("retry_at", sa.DateTime(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("lane", name="pk_outages"),
    )
    op.create_table(
        "studies",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("patient_key", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("patient_name", sa.Text(), nullable=False),
        sa.Column("birth_date", sa.Date(), nullable=True),
        sa.Column("sex", sa.Text(), nullable=False),
        sa.Column("accession_number", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("taken_at", sa.DateTime(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("backfill", sa.Boolean(), nullable=False),
        sa.Column("send_results", sa.Boolean(), nullable=False),
        sa.Column("only_eye", sa.String(16), nullable=True),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("released_at", sa.DateTime(), nullable=True),
        sa.Column("signed_grade", sa.String(16), nullable=True),
        sa.Column("signed_at", sa.DateTime(), nullable=True),
        sa.Column("action", sa.String(16), nullable=True),
        sa.Column("action_done_at", sa.DateTime(), nullable=True),
        sa.Column("action_done_by", sa.Text(), nullable=True),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("grade", sa.String(16), nullable=True),
        sa.Column("rank", INTEGER, nullable=False),
        sa.Column("machine_grade", sa.String(16), nullable=True),
        sa.Column("right_cdr", sa.Double(), nullable=True),
        sa.Column("left_cdr", sa.Double(), nullable=True),
        sa.Column("right_photograph_id", INTEGER, nullable=True),
        sa.Column("left_photograph_id", INTEGER, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_studies"),
        sa.UniqueConstraint("uid", "patient_key", name="uq_studies_uid_patient_key"),
    )
    op.create_index("ix_studies_accession_number", "studies", ["accession_number"])
    op.create_index(
        "ix_studies_action_done_at_action_signed_at_id", "studies", ["action_done_at", "action", "signed_at", "id"]
    )
    op.create_index("ix_studies_backfill_id", "studies", ["backfill", "id"])
    op.create_index("ix_studies_backfill_state_id", "studies", ["backfill", "state", "id"])
    op.create_index("ix_studies_backfill_state_rank_id", "studies", ["backfill", "state", "rank", "id"])
    op.create_index("ix_studies_camera_backfill_id", "studies", ["camera", "backfill", "id"])
    op.create_index(
        "ix_studies_camera_backfill_state_rank_id", "studies", ["camera", "backfill", "state", "rank", "id"]
    )
    op.create_index("ix_studies_patient_id_issuer", "studies", ["patient_id", "issuer"])
    op.create_index("ix_studies_taken_at_id", "studies", ["taken_at", "id"])

    op.create_table(
        "tallies",
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("bound", sa.Double(), nullable=False),
        sa.Column("count", INTEGER, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("step", "outcome", "bound", name="pk_tallies"),
    )
    op.create_table(
        "users",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("full_name", sa.Text(), nullable=False),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_users"),
        sa.UniqueConstraint("name", name="uq_users_name"),
    )
    op.create_table(
        "credentials",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("user_id", INTEGER, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_credentials_user_id"),
        sa.PrimaryKeyConstraint("id", name="pk_credentials"),
        sa.UniqueConstraint("secret_hash", name="uq_credentials_secret_hash"),
    )
    op.create_index("ix_credentials_user_id", "credentials", ["user_id"])

    op.create_table(
        "events",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_events_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
    )
    op.create_index("ix_events_study_id", "events", ["study_id"])

    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("subject_id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("background", sa.Boolean(), nullable=False),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("token", sa.Text(), nullable=True),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_jobs_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("lane", "subject_id", name="uq_jobs_lane_subject_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_lane_background_due_at", "jobs", ["lane", "background", "due_at"])
    op.create_index("ix_jobs_study_id", "jobs", ["study_id"])

    op.create_table(
        "photographs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("eye", sa.String(16), nullable=True),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("width", INTEGER, nullable=True),
        sa.Column("height", INTEGER, nullable=True),
        sa.Column("spacing", sa.Text(), nullable=True),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("close_up_file", sa.Text(), nullable=True),
        sa.Column("has_pixels", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_photographs_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_photographs"),
    )
    op.create_index("ix_photographs_close_up_file", "photographs", ["close_up_file"])
    op.create_index("ix_photographs_file", "photographs", ["file"])
    op.create_index("ix_photographs_state", "photographs", ["state"])
    op.create_index("ix_photographs_study_id", "photographs", ["study_id"])
    op.create_index("ix_photographs_uid", "photographs", ["uid"])

    op.create_table(
        "revisions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("grade", sa.String(16), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("built", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_revisions_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_revisions"),
        sa.UniqueConstraint("study_id", "number", name="uq_revisions_study_id_number"),
    )
    op.create_table(
        "study_terms",
        sa.Column("term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_study_terms_study_id"),
        sa.PrimaryKeyConstraint("term", "study_id", name="pk_study_terms"),
    )
    op.create_index("ix_study_terms_study_id_term", "study_terms", ["study_id", "term"])

    op.create_table(
        "assessments",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("photograph_id", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=True),
        sa.Column("assessment", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("grade", sa.String(16), nullable=False),
        sa.Column("eye", sa.String(16), nullable=True),
        sa.Column("vertical_cdr", sa.Double(), nullable=True),
        sa.Column("glaucoma_probability", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["photograph_id"], ["photographs.id"], name="fk_assessments_photograph_id"),
        sa.PrimaryKeyConstraint("id", name="pk_assessments"),
    )
    op.create_index("ix_assessments_photograph_id", "assessments", ["photograph_id"])

    op.create_table(
        "deliveries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("tried", sa.Boolean(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], name="fk_deliveries_revision_id"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_deliveries_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_state_destination", "deliveries", ["state", "destination"])
    op.create_index("ix_deliveries_study_id", "deliveries", ["study_id"])

    op.create_table(
        "results",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("photograph_id", INTEGER, nullable=True),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("rejected_by", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["photograph_id"], ["photographs.id"], name="fk_results_photograph_id"),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], name="fk_results_revision_id"),
        sa.PrimaryKeyConstraint("id", name="pk_results"),
    )
    op.create_index("ix_results_file", "results", ["file"])
    op.create_index("ix_results_rejected_by", "results", ["rejected_by"])
    op.create_index("ix_results_revision_id", "results", ["revision_id"])
    op.create_index("ix_results_uid", "results", ["uid"])

    op.create_table(
        "reviews",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("signed_at", sa.DateTime(), nullable=False),
        sa.Column("machine_grade", sa.String(16), nullable=False),
        sa.Column("grade", sa.String(16), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("action", sa.String(16), nullable=True),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], name="fk_reviews_revision_id"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_reviews_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_reviews"),
        sa.UniqueConstraint("revision_id", name="uq_reviews_revision_id"),
    )
    op.create_index("ix_reviews_signed_at", "reviews", ["signed_at"])
    op.create_index("ix_reviews_study_id", "reviews", ["study_id"])

    op.create_table(
        "parcels",
        sa.Column("delivery_id", INTEGER, nullable=False),
        sa.Column("result_id", INTEGER, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.ForeignKeyConstraint(["delivery_id"], ["deliveries.id"], name="fk_parcels_delivery_id"),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="fk_parcels_result_id"),
        sa.PrimaryKeyConstraint("delivery_id", "result_id", name="pk_parcels"),
    )
    op.create_table(
        "revision_assessments",
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("assessment_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["assessment_id"], ["assessments.id"], name="fk_revision_assessments_assessment_id"),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], name="fk_revision_assessments_revision_id"),
        sa.PrimaryKeyConstraint("revision_id", "assessment_id", name="pk_revision_assessments"),
    )

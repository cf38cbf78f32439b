"""Add sites, cameras, patients and follow-ups, and fill them from the studies."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from screening.dicom.header import Demographics
from screening.patients.identity import filled_in, one_person

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WORD = sa.String(16)
NOT_REUSED = {"sqlite_autoincrement": True}
USUAL_ACTION = {"high": "refer", "suspect": "refer", "ungradable": "retake", "low": "rescreen"}
DAYS = {"urgent": 14, "refer": 91, "retake": 14, "rescreen": 730}


def upgrade() -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    if sqlite:  # It alters a table by copying it, and rows refer to the old one meanwhile.
        op.execute("PRAGMA defer_foreign_keys = ON")
    create_tables()
    add_columns()
    tables = sa.MetaData()
    tables.reflect(
        op.get_bind(), only=["studies", "reviews", "revisions", "patients", "follow_ups", "one_eyed_patients"]
    )
    link_rows()
    fill_patients(tables.tables)
    fill_one_eye_records(tables.tables)
    fill_follow_ups(tables.tables)
    grade_again()
    constrain()
    if sqlite:
        op.execute("PRAGMA defer_foreign_keys = OFF")
    else:
        for table in ("patients", "follow_ups"):
            op.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")


def column(name: str, kind: Any, required: bool = True) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=not required)


def refers(table: str, name: str, target: str, **options: Any) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([name], [target], name=f"fk_{table}_{name}", **options)


def index(table: str, *columns: str, unique: bool = False) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns), unique=unique)


def create_tables() -> None:
    op.create_table("sites", column("name", sa.Text()), sa.PrimaryKeyConstraint("name", name="pk_sites"))
    op.create_table(
        "cameras",
        column("id", INTEGER),
        column("site", sa.Text()),
        column("name", sa.Text()),
        refers("cameras", "site", "sites.name"),
        sa.PrimaryKeyConstraint("id", name="pk_cameras"),
    )
    index("cameras", "site", "name", unique=True)
    op.create_table(
        "patients",
        sa.Column("id", INTEGER, primary_key=True),
        *(column(name, sa.Text()) for name in ("site", "patient_id", "issuer", "patient_name", "sex")),
        column("birth_date", sa.Date(), False),
        column("in_doubt", sa.Boolean()),
        column("merged_into_id", INTEGER, False),
        column("only_eye_review_id", INTEGER, False),
        refers("patients", "site", "sites.name"),
        refers("patients", "merged_into_id", "patients.id", deferrable=True, initially="DEFERRED"),
        **NOT_REUSED,
    )
    for name in ("patient_id", "in_doubt", "merged_into_id"):
        index("patients", name)
    op.create_table(
        "kept_apart",
        column("first_id", INTEGER),
        column("second_id", INTEGER),
        refers("kept_apart", "first_id", "patients.id"),
        refers("kept_apart", "second_id", "patients.id"),
        sa.PrimaryKeyConstraint("first_id", "second_id", name="pk_kept_apart"),
    )
    index("kept_apart", "second_id")
    op.create_table(
        "follow_ups",
        sa.Column("id", INTEGER, primary_key=True),
        column("study_id", INTEGER),
        column("action", WORD),
        column("routine", sa.Boolean()),
        column("opened_at", sa.DateTime()),
        column("due_on", sa.Date()),
        column("version", INTEGER),
        column("booked_at", sa.DateTime(), False),
        column("appointment_on", sa.Date(), False),
        column("outcome", WORD, False),
        column("outcome_on", sa.Date(), False),
        column("handled_at", sa.DateTime(), False),
        column("handled_by", sa.Text()),
        column("state", WORD),
        column("ending", WORD, False),
        refers("follow_ups", "study_id", "studies.id"),
        **NOT_REUSED,
    )
    index("follow_ups", "study_id")
    index("follow_ups", "handled_at")
    index("follow_ups", "state", "action", "routine", "due_on", "id")


def add_columns() -> None:
    added = {
        "studies": {"site": sa.Text(), "person_id": INTEGER, "filed_under_id": INTEGER, "follow_up_id": INTEGER},
        "photographs": {"sent_as": sa.Text(), "copy_of_id": INTEGER},
        "revisions": {"review_id": INTEGER, "circumstances": sa.Text(), "filed_as": sa.Text(), "cause": WORD},
        "reviews": {"user_id": INTEGER, "eyes": sa.Text(), "follow_up_id": INTEGER},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            op.add_column(table, column(name, kind, False))


def link_rows() -> None:
    for statement in (
        "INSERT INTO sites (name) VALUES ('main')",
        "INSERT INTO cameras (site, name) SELECT DISTINCT 'main', camera FROM studies",
        """UPDATE revisions SET
            review_id = (SELECT id FROM reviews WHERE revision_id = revisions.id),
            cause = CASE WHEN grade IS NULL THEN 'wrong patient' END,
            circumstances = CASE
                WHEN verdict LIKE '%having only a right eye%' THEN '{"only_eye": "R"}'
                WHEN verdict LIKE '%having only a left eye%' THEN '{"only_eye": "L"}'
                ELSE '{}' END""",
        "UPDATE reviews SET user_id = (SELECT min(id) FROM users WHERE full_name = reviews.reader HAVING count(*) = 1)",
        """UPDATE photographs SET copy_of_id = (
            SELECT min(id) FROM photographs AS first WHERE first.uid = photographs.uid
            AND first.study_id = photographs.study_id AND first.state NOT IN ('held', 'duplicate')
        ) WHERE state = 'duplicate'""",
    ):
        op.execute(statement)


def change(table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Update each row, by its key `row`."""
    if rows:
        op.get_bind().execute(table.update().where(table.c.id == sa.bindparam("row")), rows)


def fill_patients(tables: Any) -> None:
    """Give each study to a patient, by the service's rule. Two people under one ID are left in doubt."""
    studies = tables["studies"]
    known: list[Demographics] = []
    under_id: dict[tuple[str, str], list[int]] = defaultdict(list)
    standing, filed = set(), []
    for study in op.get_bind().execute(studies.select().order_by(studies.c.id)):
        details = Demographics.of(study)
        namesakes = under_id[study.patient_id, study.issuer] if study.patient_id else []
        fitting = [number for number in namesakes if one_person(known[number - 1], details)]
        if len(fitting) != 1:
            known.append(details)
            fitting = [len(known)]
            namesakes += fitting
        (number,) = fitting
        if study.state != "withdrawn":
            known[number - 1] = filled_in(details, known[number - 1])
            standing.add(number)
        filed.append({"row": study.id, "site": "main", "person_id": number, "filed_under_id": number})
    shared = (standing.intersection(numbers) for numbers in under_id.values())
    in_doubt = {number for numbers in shared if len(numbers) > 1 for number in numbers}
    fields = ("patient_id", "issuer", "patient_name", "birth_date", "sex")
    patients = [
        {"id": number, "site": "main", "in_doubt": number in in_doubt} | {name: getattr(each, name) for name in fields}
        for number, each in enumerate(known, 1)
    ]
    op.bulk_insert(tables["patients"], patients)
    change(studies, filed)


def signatures(tables: Any) -> sa.Select[Any]:
    """Select the reviews that were not withdrawn, oldest first in each study."""
    reviews, revisions = tables["reviews"], tables["revisions"]
    standing = reviews.select().join(revisions, revisions.c.id == reviews.c.revision_id).where(~revisions.c.withdrawn)
    return standing.order_by(reviews.c.study_id, reviews.c.id)


def fill_one_eye_records(tables: Any) -> None:
    """Point each record at the signature that made it. One whose signature was withdrawn goes."""
    studies, reviews, records = tables["studies"], tables["reviews"], tables["one_eyed_patients"]
    revisions, bind = tables["revisions"], op.get_bind()
    signed = (
        sa.select(reviews.c.id, reviews.c.signed_at, revisions.c.withdrawn, studies.c.person_id, studies.c.only_eye)
        .join(studies, studies.c.id == reviews.c.study_id)
        .join(revisions, revisions.c.id == reviews.c.revision_id)
    )
    said = []
    for record in bind.execute(records.select()).all():
        same_id = signed.where(studies.c.patient_id == record.patient_id, studies.c.issuer == record.issuer)
        # The record and its signature were written in one transaction, in either order.
        around = reviews.c.signed_at.between(*(record.recorded_at + timedelta(seconds=s) for s in (-5, 5)))
        made = bind.execute(same_id.where(around, reviews.c.reader == record.recorded_by)).all()
        said += [(min(made, key=lambda each: abs(each.signed_at - record.recorded_at)), record.eye)] if made else []
    without_id = signed.where(studies.c.patient_id == "", studies.c.only_eye.is_not(None)).order_by(reviews.c.id)
    said += [(review, review.only_eye) for review in bind.execute(without_id)]
    said = [(review, eye) for review, eye in said if not review.withdrawn]
    change(reviews, [{"row": review.id, "eyes": eye} for review, eye in said])
    change(tables["patients"], [{"row": review.person_id, "only_eye_review_id": review.id} for review, _ in said])


def fill_follow_ups(tables: Any) -> None:
    """Open a follow-up for each standing signature, also where it named no action, and for each study closed unread."""
    studies, bind = tables["studies"], op.get_bind()
    reviews_of = {study: list(rows) for study, rows in groupby(bind.execute(signatures(tables)), lambda r: r.study_id)}
    visits = bind.execute(studies.select().order_by(studies.c.taken_at, studies.c.id)).all()
    last_visit = {each.person_id: each.id for each in visits if each.grade not in (None, "declined")}
    order = {each.id: position for position, each in enumerate(visits)}
    follow_ups, study_links, review_links = [], [], []
    for study in visits:
        reviews = reviews_of.get(study.id, [])
        if not reviews and study.state != "closed":
            continue
        grade, action = "low", "rescreen"
        for review in reviews:
            grade, action = (
                review.grade,
                review.action or (action if review.grade == grade else USUAL_ACTION[review.grade]),
            )
        urgent, opened_at = (
            (grade, action) == ("high", "refer"),
            reviews[-1].signed_at if reviews else study.received_at,
        )
        start = min(opened_at, study.taken_at) if action == "rescreen" else opened_at
        came_back = action != "refer" and order[last_visit.get(study.person_id, study.id)] > order[study.id]
        number = len(follow_ups) + 1
        follow_ups.append(
            {"id": number, "study_id": study.id, "action": action, "routine": not urgent, "version": 0}
            | {"opened_at": opened_at, "due_on": start.date() + timedelta(DAYS["urgent" if urgent else action])}
            | {"booked_at": study.action_done_at, "handled_at": study.action_done_at}
            | {"handled_by": study.action_done_by or "", "ending": "visit" if came_back else None}
            | {"state": "closed" if came_back else "booked" if study.action_done_at else "open"}
        )
        study_links.append({"row": study.id, "follow_up_id": number, "action": action})
        review_links += [{"row": review.id, "follow_up_id": number} for review in reviews[-1:]]
    op.bulk_insert(tables["follow_ups"], follow_ups)
    change(studies, study_links)
    change(tables["reviews"], review_links)


def grade_again() -> None:
    """Queue the low studies that may not be low: on a one-eye record, beside a held photograph, or of a child."""
    bind = op.get_bind()
    low = sa.text("""
        SELECT id, backfill, state, birth_date, taken_at, only_eye IS NOT NULL OR uid IN (
            SELECT uid FROM studies WHERE id IN (SELECT study_id FROM photographs WHERE state = 'held')
        ) OR id IN (
            SELECT study_id FROM photographs WHERE uid IN (SELECT uid FROM photographs WHERE state = 'held')
        ) AS unsure FROM studies WHERE grade = 'low' AND due_at IS NULL
    """).columns(backfill=sa.Boolean, birth_date=sa.Date, taken_at=sa.DateTime)
    moment = datetime.now(UTC).replace(tzinfo=None)
    again = [
        {"study": each.id, "background": each.backfill, "moment": moment}
        for each in bind.execute(low)
        if each.unsure
        or (each.state != "signed" and each.birth_date and each.taken_at.year - each.birth_date.year <= 18)
    ]
    for statement in (
        "UPDATE studies SET due_at = :moment WHERE id = :study",
        """INSERT INTO jobs (lane, subject_id, study_id, background, queued_at, due_at, attempts, error)
        VALUES ('report', :study, :study, :background, :moment, :moment, 0, '') ON CONFLICT DO NOTHING""",
    ):
        if again:
            bind.execute(sa.text(statement).bindparams(sa.bindparam("moment", type_=sa.DateTime)), again)


def constrain() -> None:
    # These come first: to drop a table that it has copied, SQLite looks for the rows that refer to each of its own.
    index("revision_assessments", "assessment_id")
    index("deliveries", "revision_id")
    index("parcels", "result_id")
    index("results", "photograph_id")
    op.drop_table("one_eyed_patients")
    op.drop_index("ix_studies_action_done_at_action_signed_at_id", "studies")
    with op.batch_alter_table("studies", table_kwargs=NOT_REUSED) as studies:
        studies.drop_constraint("uq_studies_uid_patient_key", type_="unique")
        studies.drop_column("patient_key")
        studies.drop_column("action_done_by")
        for name, table, key in (
            ("site", "sites", "name"),
            ("person_id", "patients", "id"),
            ("filed_under_id", "patients", "id"),
        ):
            studies.alter_column(name, nullable=False)
            studies.create_foreign_key(f"fk_studies_{name}", table, [name], [key])
    for name in ("uid", "person_id", "filed_under_id"):
        index("studies", name)
    if op.get_bind().dialect.name == "sqlite":
        with op.batch_alter_table("photographs", recreate="always", table_kwargs=NOT_REUSED):
            pass
    with op.batch_alter_table("reviews") as reviews:
        reviews.drop_constraint("uq_reviews_revision_id", type_="unique")
        reviews.drop_constraint("fk_reviews_revision_id", type_="foreignkey")
        reviews.drop_column("revision_id")
        reviews.create_foreign_key("fk_reviews_user_id", "users", ["user_id"], ["id"])
        reviews.create_foreign_key("fk_reviews_follow_up_id", "follow_ups", ["follow_up_id"], ["id"])
    index("reviews", "follow_up_id")
    with op.batch_alter_table("revisions") as revisions:
        revisions.alter_column("circumstances", nullable=False)
        revisions.create_foreign_key("fk_revisions_review_id", "reviews", ["review_id"], ["id"])
    index("revisions", "review_id")

"""Give each patient a status and one next step, and each step an urgency.

Patients are left with no status. `screening migrate`, or else the service's housekeeping, then plans each of them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

WORD = sa.String(16)
NEW_COLUMNS = {
    "patients": {"absence": WORD, "absence_recorded_at": sa.DateTime, "status": WORD},
    "reviews": {"urgency": WORD},
    "studies": {
        "wrong_time": sa.DateTime,
        "second_look": WORD,
        "comparable_cdrs": sa.Text,
        "place": sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        "urgency": WORD,
    },
    "follow_ups": {
        "after_id": sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        "issued_at": sa.DateTime,
        "booked_as": WORD,
        "doctor_letter_at": sa.DateTime,
    },
}
NEW_TEXTS = {
    "studies": {"circumstances": "{}", "brief_reason": "", "alert": ""},
    "follow_ups": {"serves": "[]", "alert": "", "reason": ""},
}
FILL = (
    """UPDATE follow_ups SET
        serves = '[' || CAST(study_id AS text) || ']',
        urgency_rank = CASE WHEN routine THEN 2 ELSE 1 END,
        booked_as = CASE WHEN booked_at IS NULL THEN NULL WHEN routine THEN 'routine' ELSE 'urgent' END,
        doctor_letter_at = CASE WHEN action = 'refer' THEN result_letter_at END,
        missed = CASE WHEN outcome = 'did-not-attend' THEN 1 ELSE 0 END""",
    # These referrals were closed though no one had seen the patient. They come back on the list to chase.
    """UPDATE follow_ups SET state = 'open', ending = NULL
    WHERE action = 'refer' AND outcome IN ('did-not-attend', 'declined')
    AND id IN (SELECT follow_up_id FROM studies)""",
    """UPDATE studies SET
        circumstances = coalesce(
            (SELECT circumstances FROM revisions WHERE study_id = studies.id AND grade IS NOT NULL
            ORDER BY number DESC LIMIT 1),
            '{}'
        ),
        urgency = CASE WHEN action = 'refer' AND signed_grade = 'high' THEN 'urgent'
            WHEN action IS NOT NULL THEN 'routine' END,
        place = CASE WHEN state <> 'unread' THEN NULL WHEN grade = 'high' THEN 5 ELSE 10 + rank END""",
)


def upgrade() -> None:
    for table, columns in NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for table, texts in NEW_TEXTS.items():
        for name, default in texts.items():
            op.add_column(table, sa.Column(name, sa.Text, nullable=False, server_default=default))
    for name, default in (("urgency_rank", "2"), ("missed", "0")):
        number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
        op.add_column("follow_ups", sa.Column(name, number, nullable=False, server_default=default))
    for statement in FILL:
        op.execute(statement)

    for start in ((), ("site",)):
        op.drop_index(index_name("follow_ups", *start, "state", "action", "routine", "due_on", "id"), "follow_ups")
        index("follow_ups", *start, "state", "action", "urgency_rank", "due_on", "id")
        index("studies", *start, "backfill", "place", "id")
    index("studies", "camera", "backfill", "place", "id", "site")
    index("follow_ups", "state", "outcome")
    index("patients", "status")
    for table, column in (("follow_ups", "routine"), ("studies", "earlier"), ("studies", "only_eye")):
        op.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    op.drop_index("ix_reviews_follow_up_id", "reviews")
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    if on_sqlite:
        op.execute("PRAGMA defer_foreign_keys = ON")
    with op.batch_alter_table("reviews") as reviews:
        reviews.drop_constraint("fk_reviews_follow_up_id", type_="foreignkey")
        reviews.drop_column("follow_up_id")
    if on_sqlite:
        op.execute("PRAGMA defer_foreign_keys = OFF")


def index_name(table: str, *columns: str) -> str:
    return f"ix_{table}_{'_'.join(columns)}"


def index(table: str, *columns: str) -> None:
    op.create_index(index_name(table, *columns), table, columns)

"""Match IDs in either case, let a retake's study join its visit, and keep a reader's grade of an erased picture.

A study becomes searchable by the IDs and names of every record that was merged with its patient's.
"""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from screening.store.search import folded_id, terms_of

revision = "0016"
down_revision = "0015"

STANDS = "EXISTS (SELECT 1 FROM studies WHERE studies.person_id = {0}.id AND studies.state != 'withdrawn')"
DOUBT_OTHER_CASES = f"""
    UPDATE patients SET in_doubt = true WHERE {STANDS.format("patients")} AND EXISTS (
        SELECT 1 FROM patients AS other
        WHERE other.folded_id = patients.folded_id AND other.patient_id != patients.patient_id
        AND other.issuer = patients.issuer AND (other.issuer != '' OR other.site = patients.site)
        AND {STANDS.format("other")}
    )
"""
IN_A_MERGE = """
    SELECT id, merged_into_id, patient_name, patient_id FROM patients
    WHERE merged_into_id IS NOT NULL OR id IN (SELECT merged_into_id FROM patients)
"""
ADD_TERM = """
    INSERT INTO study_terms (term, study_id) SELECT :term, id FROM studies WHERE person_id = :person_id
    ON CONFLICT DO NOTHING
"""


def upgrade() -> None:
    op.add_column("patients", sa.Column("folded_id", sa.Text(), nullable=False, server_default=""))
    op.add_column("photographs", sa.Column("study_uid", sa.Text()))
    fold_ids()
    op.create_index("ix_patients_folded_id", "patients", ["folded_id"])
    op.create_index("ix_photographs_study_uid", "photographs", ["study_uid"])
    op.execute(DOUBT_OTHER_CASES)

    op.create_table(
        "flagged_pictures",
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("grade", sa.String(16), nullable=False),
    )
    # "high" sorts before "suspect".
    op.execute(
        "INSERT INTO flagged_pictures SELECT fingerprint, min(misfiled_as) FROM photographs "
        "WHERE misfiled_as IS NOT NULL GROUP BY fingerprint"
    )
    op.drop_column("photographs", "misfiled_as")
    index_merged_records()


def fold_ids() -> None:
    connection = op.get_bind()
    ids = connection.execute(sa.text("SELECT id, patient_id FROM patients"))
    if folded := [{"id": number, "folded": folded_id(patient_id)} for number, patient_id in ids]:
        connection.execute(sa.text("UPDATE patients SET folded_id = :folded WHERE id = :id"), folded)


def index_merged_records() -> None:
    connection = op.get_bind()
    records = {row.id: row for row in connection.execute(sa.text(IN_A_MERGE))}
    terms = defaultdict(set)
    for record in records.values():
        survivor = record
        while survivor.merged_into_id:
            survivor = records[survivor.merged_into_id]
        terms[survivor.id] |= terms_of(record.patient_name, record.patient_id, "")
    if rows := [{"term": term, "person_id": person_id} for person_id, some in terms.items() for term in some]:
        connection.execute(sa.text(ADD_TERM), rows)

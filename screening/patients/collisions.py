"""Reading what was received under the same UIDs, for the rules in `conflicts`, or with the same pixels."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, bindparam, func, or_, select, union
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.patients.conflicts import Filed
from screening.patients.identity import with_issuer
from screening.settings import Settings
from screening.store.tables import Photograph, Study
from screening.store.terms import LEFT_OUT, PhotographState

MOST_COPIES = 10

# A sender waits on this, so it is built once and goes round the ORM.
_study_uid = func.coalesce(Photograph.study_uid, Study.uid)
_filed = select(
    *(Photograph.id, Photograph.study_id, Photograph.uid, Photograph.fingerprint, Photograph.eye, Photograph.state),
    *(Photograph.sent_as, Photograph.file, Photograph.copy_of_id, _study_uid.label("study_uid"), Study.site),
    *(Study.patient_id, Study.issuer, Study.patient_name, Study.birth_date, Study.sex, Study.accession_number),
).join(Study)
_UID_COLLISIONS = union(
    _filed.where(Photograph.uid == bindparam("uid")),
    _filed.where(Study.uid == bindparam("study_uid")),
    _filed.where(Photograph.study_uid == bindparam("study_uid")),
)
# Every blank picture of one camera may have the same pixels, and is declined.
_COPIES = (
    _filed.where(Photograph.fingerprint == bindparam("fingerprint"))
    .where(Photograph.state.not_in((*LEFT_OUT, PhotographState.DECLINED)))
    .order_by(Photograph.id.desc())
    .limit(MOST_COPIES)
)


def uid_collisions(session: Session, settings: Settings, uid: str, study_uid: str) -> list[Filed]:
    """List everything received under this instance UID or this study UID, oldest first."""
    rows = session.connection().execute(_UID_COLLISIONS, {"uid": uid, "study_uid": study_uid})
    return [_as_filed(settings, row) for row in sorted(rows, key=lambda row: row.id)]


def copies_of(session: Session, settings: Settings, fingerprint: str) -> list[Filed]:
    """List the newest photographs with these very pixels that are part of a study, under whatever UIDs."""
    return [_as_filed(settings, row) for row in session.connection().execute(_COPIES, {"fingerprint": fingerprint})]


def _as_filed(settings: Settings, row: Row[*tuple[Any, ...]]) -> Filed:
    issuer = settings.site(row.site).issuer
    filed_as = with_issuer(Demographics.of(row), issuer)
    sent_as = with_issuer(row.sent_as or filed_as, issuer)
    place = row.state, row.id, row.study_id, row.copy_of_id, row.site
    return Filed(row.uid, row.study_uid, row.fingerprint, row.eye, sent_as, filed_as, bool(row.file), *place)


def held_against(session: Session, study: Study) -> list[Photograph]:
    """List the held photographs that may belong to a study: its own, and others with its UIDs or its pixels."""
    return held_against_each(session, [study])[study]


def held_against_each(session: Session, studies: Sequence[Study]) -> dict[Study, list[Photograph]]:
    uids = {study: {each.uid for each in study.photographs if each.counts} for study in studies}
    ids = {study: {each.id for each in study.photographs if each.counts} for study in studies}
    shares = or_(
        Study.uid.in_([uid for study in studies for uid in study.study_uids]),
        Photograph.uid.in_(set().union(*uids.values())),
        Photograph.copy_of_id.in_(set().union(*ids.values())),
    )
    query = select(Photograph, Study.uid).join(Study).where(Photograph.state == PhotographState.HELD, shares)
    held = session.execute(query.order_by(Photograph.id)).all()
    return {
        study: [
            each
            for each, study_uid in held
            if study_uid in study.study_uids or each.uid in uids[study] or each.copy_of_id in ids[study]
        ]
        for study in studies
    }


def filed_under_another(session: Session, study: Study) -> int | None:
    """Find the latest study of another patient that has one of this study's very pictures, under whatever UIDs."""
    fingerprints = {each.fingerprint for each in study.photographs if each.counts and each.file}
    same = select(Study.id).join(Photograph).where(Photograph.fingerprint.in_(fingerprints))
    others = same.where(Photograph.state.not_in(LEFT_OUT), Study.person_id != study.person_id)
    return session.scalar(others.order_by(Photograph.id.desc()).limit(1))


def studies_sharing(session: Session, study: Study) -> list[int]:
    """List the numbers of a study and of those that share a UID or a photograph's pixels with it."""
    photographs, study_uids = study.photographs, study.study_uids
    pixels = Photograph.fingerprint.in_({each.fingerprint for each in photographs if each.file})
    ids = union(
        select(Study.id).where(Study.uid.in_(study_uids)),
        select(Photograph.study_id).where(Photograph.study_uid.in_(study_uids)),
        select(Photograph.study_id).where(Photograph.uid.in_({each.uid for each in photographs})),
        select(Photograph.study_id).where(pixels, Photograph.state != PhotographState.WITHDRAWN),
    )
    return sorted(session.scalars(ids))

"""Reading what was received under the same UIDs, for the rules in `conflicts`, or with the same pixels."""

from collections.abc import Sequence

from sqlalchemy import Select, bindparam, or_, select, union
from sqlalchemy.orm import Session

from screening.dicom.header import Details
from screening.patients.conflicts import Filed
from screening.patients.identity import with_issuer
from screening.settings import Settings
from screening.store.tables import Photograph, Study
from screening.store.terms import LEFT_OUT, PhotographState

# A sender waits on this, so it is built once and goes round the ORM.
_filed = select(
    *(Photograph.id, Photograph.study_id, Photograph.uid, Photograph.fingerprint, Photograph.eye, Photograph.state),
    *(Photograph.sent_as, Photograph.file, Photograph.copy_of_id, Study.uid.label("study_uid"), Study.site),
    *(Study.patient_id, Study.issuer, Study.patient_name, Study.birth_date, Study.sex, Study.accession_number),
).join(Study)
_NEIGHBOURS = union(_filed.where(Photograph.uid == bindparam("uid")), _filed.where(Study.uid == bindparam("study_uid")))


def neighbours_of(session: Session, settings: Settings, uid: str, study_uid: str) -> list[Filed]:
    """List everything received under this instance UID or this study UID, oldest first."""
    found = []
    for row in sorted(
        session.connection().execute(_NEIGHBOURS, {"uid": uid, "study_uid": study_uid}), key=lambda r: r.id
    ):
        issuer = settings.site(row.site).issuer
        filed_as = with_issuer(Details.of(row), issuer)
        sent_as = with_issuer(row.sent_as or filed_as, issuer)
        place = row.state, row.id, row.study_id, row.copy_of_id, row.site
        found.append(Filed(row.uid, row.study_uid, row.fingerprint, row.eye, sent_as, filed_as, bool(row.file), *place))
    return found


def held_against(session: Session, study: Study) -> list[Photograph]:
    """List the held photographs that may belong to a study: its own, and those that share a UID with it."""
    return held_against_each(session, [study])[study]


def held_against_each(session: Session, studies: Sequence[Study]) -> dict[Study, list[Photograph]]:
    uids = {study: {each.uid for each in study.photographs if each.counts} for study in studies}
    shares = or_(Study.uid.in_([study.uid for study in studies]), Photograph.uid.in_(set().union(*uids.values())))
    query = select(Photograph, Study.uid).join(Study).where(Photograph.state == PhotographState.HELD, shares)
    held = session.execute(query.order_by(Photograph.id)).all()
    return {study: [each for each, uid in held if uid == study.uid or each.uid in uids[study]] for study in studies}


def filed_under_another(session: Session, study: Study) -> int | None:
    """Find the latest study of another patient that has one of this study's very pictures, under whatever UIDs."""
    fingerprints = {each.fingerprint for each in study.photographs if each.counts and each.file}
    same = select(Study.id).join(Photograph).where(Photograph.fingerprint.in_(fingerprints))
    others = same.where(Photograph.state.not_in(LEFT_OUT), Study.person_id != study.person_id)
    return session.scalar(others.order_by(Photograph.id.desc()).limit(1))


def studies_sharing(study_uid: str, *uids: str) -> Select[int]:
    """Select the ids of the studies that a photograph with these UIDs may belong to."""
    ids = union(
        select(Study.id).where(Study.uid == study_uid), select(Photograph.study_id).where(Photograph.uid.in_(uids))
    )
    return select(Study.id).where(Study.id.in_(ids)).order_by(Study.person_id, Study.id)

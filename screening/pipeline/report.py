"""The third step: grade a study that is due, build its revision's objects and owe them to the destinations."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from screening.dicom.files import read_dataset
from screening.eye.terms import Grade
from screening.photographs import read_photograph
from screening.pipeline.revisions import add_machine_revision, machine_revision_due, schedule_report
from screening.reports.build import build_reports, build_withdrawal
from screening.reports.pictures import close_up
from screening.reports.result import PhotographResult, Reference, Report, Signature, StudyResult, Withdrawal
from screening.settings import Destination, ResultKind, Settings
from screening.store import jobs
from screening.store.database import Store, lock_study
from screening.store.history import record
from screening.store.jobs import Claim
from screening.store.tables import Delivery, Finding, OneEyedPatient, Parcel, Result, Revision, Study
from screening.store.terms import PhotographState, now

# A SEG belongs to a photograph, and stands for as long as its outlines do.
SUPERSEDED_KINDS = (ResultKind.SR, ResultKind.SUMMARY, ResultKind.PDF)

Orders = dict[str, frozenset[ResultKind]]
"""The kinds of object that each destination, by name, is to get."""


def report(store: Store, claim: Claim) -> str:
    """Returns the outcome, for the metrics."""
    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.hold(session, claim)
        revision = _revision_to_build(session, study, store.settings)
        orders = _orders(revision, store.settings) if revision else {}
        if revision is None or not orders:
            _commit(session, claim, study, revision, {}, {})
            return _outcome(revision)
        known = {result.uid for result in _results(study)}

    reports = build_objects(store, revision.id, frozenset().union(*orders.values()))
    files = {made: None if made.uid in known else store.files.write(made.content) for made in reports}

    with store.write() as session:
        study = lock_study(session, claim.study_id)
        _commit(session, claim, study, session.get_one(Revision, revision.id), orders, files)
    return _outcome(revision)


def set_aside(store: Store, claim: Claim) -> None:
    """Stop trying until an administrator asks. The grade is on the worklist meanwhile."""
    error = claim.error or "a crash or a hang"
    with store.write() as session:
        lock_study(session, claim.study_id)
        jobs.hold(session, claim)
        jobs.put_back(session, claim, None, error)
        text = f"The report was set aside after {claim.attempts - 1} tries: building it ended in {error}."
        record(session, claim.study_id, text)


def build_objects(store: Store, revision_id: int, kinds: Collection[ResultKind]) -> list[Report]:
    """A revision's objects, made afresh from what is stored."""
    with store.read() as session:
        revision = session.get_one(Revision, revision_id)
        subject = _withdrawal(store, revision) if revision.is_withdrawal else _study_result(store, revision)
    return build_withdrawal(subject, kinds) if isinstance(subject, Withdrawal) else build_reports(subject, kinds)


def _revision_to_build(session: Session, study: Study, settings: Settings) -> Revision | None:
    due_at = machine_revision_due(study)
    if due_at and due_at <= now() and all(revision.built for revision in study.revisions):
        if study.patient_id and (patient := session.get(OneEyedPatient, (study.patient_id, study.issuer))):
            study.only_eye = patient.eye
        add_machine_revision(session, study, settings.floors)
    return next((revision for revision in study.revisions if not revision.built), None)


def _orders(revision: Revision, settings: Settings) -> Orders:
    orders = {destination.name: _order(revision, destination) for destination in settings.all_destinations}
    return {name: kinds for name, kinds in orders.items() if kinds}


def _order(revision: Revision, destination: Destination) -> frozenset[ResultKind]:
    study = revision.study
    if revision.is_withdrawal:
        tried = [each for each in study.deliveries if each.destination == destination.name and each.tried]
        concerned = any(parcel.result.rejected_by == revision.number for each in tried for parcel in each.parcels)
        return frozenset([ResultKind.HL7 if destination.speaks_hl7 else ResultKind.REJECTION] if concerned else [])
    if not study.send_results or revision.withdrawn or revision.grade is Grade.DECLINED:
        return frozenset()
    # HL7 allows no unverified result after a final one.
    needs_signature = destination.signed_only or (destination.speaks_hl7 and _signed_before(revision))
    return frozenset() if needs_signature and not revision.review else destination.kinds


def _commit(
    session: Session,
    claim: Claim,
    study: Study,
    revision: Revision | None,
    orders: Orders,
    files: dict[Report, str | None],
) -> None:
    jobs.finish(session, claim)
    if revision:
        revision.built = True
        if orders and not revision.withdrawn:
            _add_deliveries(session, revision, orders, [_result(revision, *made) for made in files.items()])
    schedule_report(session, study)


def _result(revision: Revision, made: Report, file: str | None) -> Result:
    """An object that an earlier revision made keeps its row and its bytes."""
    if file is None:
        return next(result for result in _results(revision.study) if result.uid == made.uid)
    source = next(
        (each.photograph_id for each in revision.findings if each.photograph.uid == made.photograph_uid), None
    )
    revision.results.append(Result(kind=made.kind, uid=made.uid, file=file, photograph_id=source))
    return revision.results[-1]


def _add_deliveries(session: Session, revision: Revision, orders: Orders, results: list[Result]) -> None:
    study = revision.study
    for destination, kinds in orders.items():
        if parcels := [Parcel(result=result) for result in results if result.kind in kinds]:
            session.add(Delivery(study_id=study.id, revision=revision, destination=destination, parcels=parcels))
            jobs.queue(session, jobs.delivery_lane(destination), study.id, study)


def _study_result(store: Store, revision: Revision) -> StudyResult:
    assert revision.verdict
    review = revision.review
    earlier = [result for result in _results(revision.study) if result.revision.number < revision.number]
    return StudyResult(
        photographs=tuple(_photograph_result(store, finding) for finding in revision.findings),
        verdict=revision.verdict,
        created_at=revision.created_at,
        revision=revision.number,
        supersedes=tuple(Reference(each.kind, each.uid) for each in earlier if each.kind in SUPERSEDED_KINDS),
        signature=Signature(review.reader, review.signed_at, review.action, review.note) if review else None,
        signed_before=_signed_before(revision),
        institution=store.settings.institution,
    )


def _photograph_result(store: Store, finding: Finding) -> PhotographResult:
    photograph, assessment = finding.photograph, finding.assessment
    source = store.files.read(str(photograph.file))
    if assessment.corrected and photograph.has_pixels:
        # The reader's disc may lie outside the stored close-up.
        picture = close_up(read_photograph(store.files.path(str(photograph.file))), assessment.nerve_head)
    else:
        picture = store.files.read(photograph.close_up_file) if photograph.close_up_file else None
    return PhotographResult(read_dataset(source), assessment, picture)


def _withdrawal(store: Store, revision: Revision) -> Withdrawal:
    study = revision.study
    source = next(each for each in study.photographs if each.state is PhotographState.WITHDRAWN and each.file)
    rejected = [result for each in study.revisions for result in each.results if result.rejected_by == revision.number]
    objects = tuple(Reference(result.kind, result.uid) for result in rejected if result.kind is not ResultKind.HL7)
    return Withdrawal(read_dataset(store.files.path(str(source.file))), objects, revision.number, revision.created_at)


def _results(study: Study) -> list[Result]:
    """The study's objects that still stand."""
    return [result for revision in study.revisions for result in revision.results if result.rejected_by is None]


def _signed_before(revision: Revision) -> bool:
    return any(earlier.review for earlier in revision.study.revisions if earlier.number < revision.number)


def _outcome(revision: Revision | None) -> str:
    return "unchanged" if revision is None else revision.grade or "withdrawal"

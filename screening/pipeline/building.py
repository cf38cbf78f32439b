"""Building a revision's objects from what is stored. If a file is lost, they are built without what it would add."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from operator import call

from pydicom import Dataset, uid
from sqlalchemy import bindparam, select
from sqlalchemy.orm import object_session

from screening.dicom.files import read_dataset, text
from screening.dicom.order_reference import OrderReference
from screening.eye.terms import WithdrawalCause
from screening.orders.linking import order_named_in_results
from screening.pathway.describing import signature_on
from screening.pipeline.addressing import patient_system
from screening.pipeline.routing import Routing, to_take_back
from screening.pipeline.upload_copies import as_sent, first_in_series
from screening.reports.build import PRINTED_KINDS, build_reports, build_withdrawal
from screening.reports.filing import with_demographics
from screening.reports.observations import Observation
from screening.reports.pictures import close_up_of_file
from screening.reports.references import study_uid
from screening.reports.result import (
    EarlierDisc,
    PhotographResult,
    Reference,
    Report,
    StudyResult,
    Withdrawal,
    observations_of,
)
from screening.settings import ResultKind
from screening.settings.peers import MESSAGES
from screening.store.database import Store
from screening.store.files import DamagedFileError
from screening.store.tables import Finding, Photograph, Result, Revision, Study

# A SEG belongs to a photograph, and stands for as long as its outlines do.
SUPERSEDED_KINDS = (ResultKind.SR, ResultKind.SUMMARY, ResultKind.PDF)

_FILINGS_OF_COPIES = (
    select(Revision.filed_as)
    .join(Revision.findings)
    .join(Finding.photograph)
    .where(Photograph.uid == bindparam("uid"), Photograph.id < bindparam("id"))
    .where(Photograph.study_id != bindparam("study"))
)

RunDecoder = Callable[..., bytes]
"""Calls a function with its arguments. The web passes one that does so in another process."""


def build_for(store: Store, revision_id: int, routing: Routing) -> dict[str, list[Report]]:
    """Build a revision's objects for each destination. An object has the same UID at every destination."""
    kinds = frozenset().union(*routing.values())
    with store.read() as session:
        revision = session.get_one(Revision, revision_id)
        if revision.is_withdrawal:
            withdrawal = _withdrawal(store, revision)
            return {name: _notices(store, withdrawal, revision, name, pending) for name, pending in routing.items()}
        result = study_result(store, revision, printed=not kinds.isdisjoint(PRINTED_KINDS))
        files = {each.uid: each.file for each in current_results(revision.study)}
    reports = build_reports(result, kinds, stored=lambda uid: _read(store, files.get(uid)))
    return {name: [each for each in reports if each.kind in pending] for name, pending in routing.items()}


def build_objects(
    store: Store, revision_id: int, kinds: Collection[ResultKind], run: RunDecoder = call
) -> list[Report]:
    """Build a revision's objects again from what is stored. The revision must not be a withdrawal."""
    with store.read() as session:
        result = study_result(store, session.get_one(Revision, revision_id), run)
    return build_reports(result, kinds)


def current_results(study: Study) -> list[Result]:
    return [result for revision in study.revisions for result in revision.results if result.rejected_by is None]


def _notices(
    store: Store, withdrawal: Withdrawal, revision: Revision, name: str, kinds: Collection[ResultKind]
) -> list[Report]:
    """Tell one destination of a withdrawal. dcm4chee refuses a whole note that lists anything which it lacks."""
    if ResultKind.REJECTION not in kinds:
        return build_withdrawal(withdrawal, kinds)
    photographs: dict[int | None, Photograph] = {each.id: each for each in revision.study.photographs}
    header_for = cache(
        lambda source: with_demographics(header_of(store, source), revision.filed_as or source.study.demographics)
    )

    def notes(*results: Result) -> Iterator[Report]:
        """Make a note in each DICOM study that has some of them. A retake may have come as a study of its own."""
        studies: dict[str, tuple[Dataset, list[Reference]]] = {}
        for result in results:
            photograph = photographs.get(result.photograph_id)
            header = header_for(photograph or result.revision.findings[0].photograph)
            studies.setdefault(study_uid(header), (header, []))[1].append(_reference_to(store, result, photograph))
        for header, objects in studies.values():
            yield from build_withdrawal(replace(withdrawal, header=header, objects=tuple(objects)), kinds)

    taken, unanswered = to_take_back(revision, name)
    return [*notes(*taken), *(replace(made, optional=True) for each in unanswered for made in notes(each))]


def _reference_to(store: Store, result: Result, photograph: Photograph | None) -> Reference:
    if photograph is None:
        return Reference(result.kind, result.uid)
    if result.kind is ResultKind.PHOTOGRAPH:
        return Reference(result.kind, result.uid, first_in_series(photograph.uid, result.uid))
    finding = next(each for each in result.revision.findings if each.photograph.uid == photograph.uid)
    # Earlier releases kept a SEG of the other eye in the first series, so the file has the last word.
    stored = _read(store, result.file)
    series = text(read_dataset(stored), "SeriesInstanceUID") if stored else ""
    return Reference(result.kind, result.uid, _series_key(finding), series)


def _series_key(finding: Finding) -> str:
    """Give the SEGs of a photograph whose eye was changed a new series. A PACS keeps a series' first description."""
    photograph = finding.photograph
    return photograph.uid if finding.eye is photograph.findings[0].eye else f"{photograph.uid}.0"


def study_result(store: Store, revision: Revision, run: RunDecoder = call, *, printed: bool = True) -> StudyResult:
    """Gather what a revision reports. Its session must be open. Only a `printed` report needs every picture."""
    assert revision.verdict
    study = revision.study
    earlier = [result for result in current_results(study) if result.revision.number < revision.number]
    shown = {eye.index for eye in revision.verdict.eyes if printed}
    photographs = tuple(
        _photograph_result(store, revision, finding, run, index in shown)
        for index, finding in enumerate(revision.findings)
    )
    return StudyResult(
        photographs=photographs,
        verdict=revision.verdict,
        created_at=revision.created_at,
        revision=revision.number,
        supersedes=tuple(Reference(each.kind, each.uid) for each in earlier if each.kind in SUPERSEDED_KINDS),
        signature=signature_on(revision),
        signed_before=revision.follows_a_signature,
        institution=store.settings.at(study.site).institution,
        earlier=_observations_in(earlier),
        patient_system=_patient_system(store, revision),
        site_issuer=store.settings.site(study.site).issuer,
        order=_order(study, photographs[0].header),
        earlier_oru=_earlier_oru(store, revision),
        true_time=study.taken_at if study.wrong_time else None,
        earlier_discs=tuple(_earlier_discs(store, revision)) if printed else (),
        first_created_at=study.revisions[0].created_at,
    )


def _withdrawal(store: Store, revision: Revision) -> Withdrawal:
    study = revision.study
    source = min(study.photographs, key=lambda each: (each.file is None, not each.findings))
    header = with_demographics(header_of(store, source), revision.filed_as or study.demographics)
    return Withdrawal(
        header,
        (),
        revision.number,
        revision.created_at,
        revision.cause or WithdrawalCause.WRONG_PATIENT,
        earlier=_observations_in(
            [result for each in study.revisions[: revision.number - 1] for result in each.results]
        ),
        patient_system=_patient_system(store, revision),
        site_issuer=store.settings.site(study.site).issuer,
        order=_order(study, header),
        earlier_oru=_earlier_oru(store, revision),
        true_time=study.taken_at if study.wrong_time else None,
    )


def _earlier_oru(store: Store, revision: Revision) -> bytes | None:
    """Read the last HL7 message before a revision. There is none to replace if that was a withdrawal."""
    earlier = (result for each in revision.study.revisions[: revision.number - 1] for result in each.results)
    messages = [each for each in earlier if each.kind is ResultKind.HL7]
    return _read(store, messages[-1].file) if messages and not messages[-1].revision.is_withdrawal else None


def _order(study: Study, header: Dataset) -> OrderReference | None:
    session = object_session(study)
    assert session
    return order_named_in_results(session, study, header)


def _photograph_result(
    store: Store, revision: Revision, finding: Finding, run: RunDecoder, printed: bool
) -> PhotographResult:
    photograph, assessment = finding.photograph, finding.assessment
    source, picture = _read(store, photograph.file), _read(store, photograph.close_up_file)
    # The stored close-up is of the networks' newest disc. A reader's, or one from before a rerun, may lie outside it.
    other_disc = assessment.corrected or finding is not photograph.finding
    if source and photograph.has_pixels and (other_disc or (photograph.close_up_file and not picture)):
        picture = run(close_up_of_file, source, assessment.frame - 1, assessment.nerve_head)
    whole = None
    if printed and source and photograph.has_pixels and assessment.nerve_head:
        whole = run(close_up_of_file, source, assessment.frame - 1, None)
    # A PACS does not take again an object that it was told to reject.
    copies = [each.id for each in revision.study.photographs if each.uid == photograph.uid]
    made = [each for earlier in revision.study.revisions for each in earlier.results if each.photograph_id in copies]
    rejected = Counter(each.kind for each in made if 0 < (each.rejected_by or 0) < revision.number)
    header = with_demographics(_header(photograph, source), revision.filed_as)
    if photograph.uploaded:
        sent = [each for each in made if each.kind is ResultKind.PHOTOGRAPH]
        as_sent(header, photograph.uid, assessment.eye if source else None, sent, revision.number)
    uploaded = source if photograph.uploaded and photograph.has_pixels else None
    rejections = rejected[ResultKind.SEG] + _reported_elsewhere(revision, photograph)
    return PhotographResult(
        header, assessment, picture, rejections, uploaded, photograph.uid, whole, _series_key(finding)
    )


def _earlier_discs(store: Store, revision: Revision) -> Iterator[EarlierDisc]:
    """Give what a revision was compared with, less any photograph of another site, or no longer of this patient."""
    session = object_session(revision)
    assert session
    for each in revision.circumstances.earlier:
        photograph = session.get(Photograph, each.photograph)
        if not (photograph and photograph.counts):
            continue
        if (photograph.study.person_id, photograph.study.site) == (revision.study.person_id, revision.study.site):
            yield EarlierDisc(each.eye, each.day, each.cdr, _read(store, photograph.close_up_file))


def _reported_elsewhere(revision: Revision, photograph: Photograph) -> int:
    """Count the revisions in other studies that reported an earlier copy of a photograph under the same demographics.

    The count goes into the UID of its SEG, which would otherwise repeat one of theirs.
    """
    session = object_session(revision)
    assert session
    copy = {"uid": photograph.uid, "id": photograph.id, "study": photograph.study_id}
    return sum(filed_as == revision.filed_as for filed_as in session.connection().scalars(_FILINGS_OF_COPIES, copy))


def header_of(store: Store, photograph: Photograph) -> Dataset:
    """Give a photograph's header or, if its file is lost, as much of that as the record knows."""
    return _header(photograph, _read(store, photograph.file))


def _header(photograph: Photograph, source: bytes | None) -> Dataset:
    if source:
        return read_dataset(source)
    study, header = photograph.study, Dataset()
    header.SpecificCharacterSet = "ISO_IR 192"
    header.SOPClassUID, header.SOPInstanceUID = uid.OphthalmicPhotography8BitImageStorage, photograph.uid
    header.StudyInstanceUID = photograph.study_uid or study.uid
    header.StudyDate, header.StudyTime = f"{study.taken_at:%Y%m%d}", f"{study.taken_at:%H%M%S}"
    header.Columns, header.Rows = photograph.width, photograph.height
    return with_demographics(header, study.demographics)


def _read(store: Store, name: str | None) -> bytes | None:
    with suppress(DamagedFileError):
        return store.files.read(name) if name else None
    return None


def _observations_in(results: list[Result]) -> tuple[Observation, ...]:
    """List what a health record may have filed from the messages among these."""
    return tuple(
        observation
        for each in dict.fromkeys(result.revision for result in results if result.kind in MESSAGES)
        if each.verdict
        for observation in observations_of(
            each.verdict, [finding.assessment for finding in each.findings], signature_on(each)
        )
    )


def _patient_system(store: Store, revision: Revision) -> str | None:
    study = revision.study
    return patient_system(store.settings, study.site, (revision.filed_as or study.demographics).issuer)

"""The second step: decode one photograph, assess it and record what was found."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.analysis.frames import assess_file, calibrated
from screening.eye.assessment import Assessment
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code, because
from screening.eye.terms import Grade
from screening.pathway.changing import changing_study
from screening.pathway.reporting import schedule_report
from screening.patients.conflicts import correction_of
from screening.patients.identity import contradictions
from screening.photographs import DeclinedError, read_photograph, same_picture
from screening.photographs.appearance import appearance_of
from screening.programme.thresholds import Assess, for_camera
from screening.programme.watching import record_observation
from screening.reports.pictures import close_up
from screening.store import jobs
from screening.store.database import Store, lock_study
from screening.store.files import DamagedFileError
from screening.store.history import record
from screening.store.jobs import Claim
from screening.store.patient_tables import Camera
from screening.store.tables import Finding, Photograph
from screening.store.terms import LEFT_OUT, PhotographState, Step


def analyse(store: Store, claim: Claim, assess: Assess) -> str:
    """Assess the claimed photograph. Returns the outcome, for the metrics."""
    with store.read() as session:
        photograph = session.get_one(Photograph, claim.subject_id)
        previous = photograph.finding
        camera = session.scalar(select(Camera).filter_by(site=photograph.study.site, name=photograph.camera))
    if photograph.state is not PhotographState.WAITING or photograph.file is None:
        return _compare_copy(store, claim, photograph)

    def prepare(picture: DecodedPhotograph) -> DecodedPhotograph:
        # The photographer may have swapped the eyes since the file was made.
        return calibrated(store.settings, photograph.camera, replace(picture, eye=photograph.eye))

    facts: dict[str, object] = {}
    appearance = None
    try:
        source = store.files.read(photograph.file)
        assessment, picture = assess_file(source, for_camera(assess, camera, store.settings.floors), prepare)
    except DamagedFileError:
        _fail(store, claim, "Its file is missing or damaged. Send it again.", photograph.file)
        return PhotographState.FAILED
    except DeclinedError as error:
        assessment = Assessment.declined(str(error), photograph.eye, unreadable=error.meant_as_photograph)
    else:
        shown = previous.assessment if previous and previous.reader else assessment
        if shown.frame != assessment.frame:
            picture = replace(read_photograph(source, frame=shown.frame - 1), spacing=picture.spacing)
        facts = {"width": picture.width, "height": picture.height, "spacing": picture.spacing}
        appearance = appearance_of(picture.pixels)
        facts["close_up_file"] = store.files.write(close_up(picture, shown.nerve_head))

    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.finish(session, claim)
        current = next(each for each in study.photographs if each.id == photograph.id)
        for name, value in facts.items():
            setattr(current, name, value)
        if current.state is PhotographState.WAITING:
            _record_assessment(session, current, assessment)
            record_observation(session, current, assessment, appearance)
        schedule_report(session, study)
    if facts:
        store.files.remove([photograph.close_up_file])
    return assessment.grade


def set_aside(store: Store, claim: Claim) -> None:
    """Stop trying to analyse a photograph, so that its study is reported without it."""
    cause = f"failed with {claim.error}" if claim.error else "crashed or hung its worker"
    _fail(store, claim, f"Set aside after {claim.attempts - 1} tries: its analysis {cause}.")


def _fail(store: Store, claim: Claim, reason: str, damaged: str | None = None) -> None:
    """Mark the claimed photograph as failed, unless a resend has replaced its `damaged` file meanwhile."""
    with store.write() as session, changing_study(session, claim.study_id) as study:
        jobs.finish(session, claim)
        photograph = session.get_one(Photograph, claim.subject_id)
        if damaged not in (None, photograph.file):
            jobs.queue(session, Step.ANALYSE, photograph.id, study)
        elif photograph.state is PhotographState.WAITING:
            photograph.state, photograph.reason = PhotographState.FAILED, reason
            # A failed re-run must not take away the result that it was meant to improve.
            if photograph.finding is None:
                reasons = (because(Code.ANALYSIS_FAILED),)
                failed = Assessment(Grade.DECLINED, reasons, "", photograph.eye, unreadable=True)
                photograph.findings.append(Finding.of(failed))
            record(session, study.id, f"Photograph {photograph.id}. {photograph.reason}")


def _record_assessment(session: Session, photograph: Photograph, assessment: Assessment) -> None:
    declined = assessment.grade is Grade.DECLINED
    photograph.state = PhotographState.DECLINED if declined else PhotographState.ASSESSED
    photograph.reason = " ".join(assessment.reasons) if declined else ""
    before = [finding.assessment for finding in photograph.findings if not finding.reader]
    if before[-1:] == [assessment]:
        record(session, photograph.study_id, f"Photograph {photograph.id} analysed again, with the same result.")
        return
    photograph.findings.append(Finding.of(assessment))
    model = f" by model {assessment.model_version}" if assessment.model_version else ""
    text = f"Photograph {photograph.id} analysed{model}: {assessment.grade.label.lower()}. {photograph.reason}"
    record(session, photograph.study_id, text.strip())


def _compare_copy(store: Store, claim: Claim, copy: Photograph) -> str:
    """Find out whether a held photograph is the first one in another encoding."""
    with store.read() as session:
        twin = (Photograph.study_id == copy.study_id) & (Photograph.uid == copy.uid) & Photograph.has_pixels
        first = session.scalar(select(Photograph).where(twin, Photograph.state.not_in(LEFT_OUT)))
    files = [each.file for each in (first, copy) if each and each.file and store.files.is_sound(each.file)]
    same = copy.state is PhotographState.HELD and len(files) == 2 and same_picture(*map(store.files.read, files))
    with store.write() as session, changing_study(session, claim.study_id) as study:
        jobs.finish(session, claim)
        current = session.get_one(Photograph, copy.id)
        if current.state is PhotographState.WAITING:
            jobs.queue(session, Step.ANALYSE, current.id, study)
        elif same and first and current.state is PhotographState.HELD and session.get_one(Photograph, first.id).counts:
            _record_copy(session, current, first)
    if current.file is None:
        store.files.remove([copy.file])
    return current.state


def _record_copy(session: Session, copy: Photograph, first: Photograph) -> None:
    """Mark a held copy as a duplicate, unless it corrects its study's demographics."""
    copy.copy_of_id, demographics = first.id, copy.study.demographics
    if copy.sent_as and all(
        contradictions(known, copy.sent_as) for known in (demographics, first.sent_as or demographics)
    ):
        copy.reason = correction_of(first.id, demographics, copy.sent_as)
        return
    copy.state, copy.file, copy.has_pixels = PhotographState.DUPLICATE, None, False
    copy.reason = f"It is photograph {first.id} in another encoding."
    record(session, copy.study_id, f"Photograph {copy.id} is no longer held. {copy.reason}")

"""Deciding on a photograph that may be under the wrong patient: withdrawing it, or accepting one that is held."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.errors import ScreeningError, StaleError
from screening.eye.clinical import Examination
from screening.eye.terms import Eye, WithdrawalCause
from screening.patients import matching
from screening.patients.administration import AdministrativeChange, name_photograph, name_study
from screening.patients.collisions import studies_sharing
from screening.patients.correcting import correct_study
from screening.patients.identity import contradictions, filled_in, is_correction, with_issuer
from screening.reading.revisions import copy_result, results_resting_on, take_back
from screening.store import jobs
from screening.store.database import lock_study
from screening.store.tables import Photograph, Study
from screening.store.terms import LEFT_OUT, PhotographState, Step, StudyState, now


def withdraw(change: AdministrativeChange, photograph_id: int, reason: str = "") -> None:
    """Take a photograph out of its study, and take back every result that rests on it."""
    photograph, studies = _lock_around(change.session, photograph_id)
    if not photograph.counts and photograph.state is not PhotographState.HELD:
        raise StaleError(f"Photograph {photograph_id} is {photograph.state}, so is no part of its study.")
    study, counted = photograph.study, photograph.counts
    _withdraw(change, study, [photograph], reason)
    _settle(change, studies)
    if counted and (said := _recorded(study)):
        change.effects.append(f"Kept in study {study.id}, so check that it is this patient's: {said}")


def accept(change: AdministrativeChange, photograph_id: int, keep_both: bool = False) -> None:
    """Accept a held photograph, and those that were held with it for the same cause.

    Any photograph that has one of their instance UIDs is withdrawn. `keep_both` is for two real patients whose
    photographs share UIDs: nothing in another study is then touched.
    """
    photograph, studies = _lock_around(change.session, photograph_id)
    if photograph.state is not PhotographState.HELD:
        raise StaleError(f"Photograph {photograph_id} is not held: it is {photograph.state}.")
    study, accepted = photograph.study, _accepted_with(photograph)
    uids = {each.uid for each in accepted if not _original(each)}
    pixels = {each.fingerprint for each in accepted if each.copy_of_id and not _original(each)}
    for other in studies:
        copied = pixels if other.person_id != study.person_id else set()
        current = [each for each in other.photographs if each.counts and each.file]
        replaced = [each for each in current if each.uid in uids or each.fingerprint in copied]
        if keep_both and other is not study:
            replaced = []
        if replaced:
            _withdraw(change, other, replaced, f"Photograph {photograph_id} was accepted instead.")
        if other is not study:
            change.effects += [f"Kept as it is: {name_photograph(each)}." for each in current if each not in replaced]
    for each in accepted:
        _admit(change, each)
    if (sent_as := photograph.sent_as) and _corrects(change, study, sent_as):
        corrected = filled_in(sent_as, study.demographics)
        for each in study.photographs:
            each.sent_as = corrected if each.counts else each.sent_as
        correct_study(change, study, corrected)
    _settle(change, studies)


def _lock_around(session: Session, photograph_id: int) -> tuple[Photograph, list[Study]]:
    """Lock a photograph's study, and every study that shares a UID or a picture with that one."""
    study_id = session.scalar(select(Photograph.study_id).where(Photograph.id == photograph_id))
    if study_id is None:
        raise ScreeningError(f"There is no photograph {photograph_id}.")
    studies = [lock_study(session, each) for each in studies_sharing(session, lock_study(session, study_id))]
    return session.get_one(Photograph, photograph_id), studies


def _corrects(change: AdministrativeChange, study: Study, sent_as: Demographics) -> bool:
    """Whether these details put the study's right. Not so if an administrator has since made it another patient's."""
    known, sent = (with_issuer(each, change.settings.site(study.site).issuer) for each in (study.demographics, sent_as))
    return bool(contradictions(known, sent)) and is_correction(known, sent)


def _original(held: Photograph) -> Photograph | None:
    """Find the photograph that a held one repeats under other demographics, if that is still part of the study."""
    return next((each for each in held.study.photographs if each.id == held.copy_of_id and each.counts), None)


def _accepted_with(photograph: Photograph) -> list[Photograph]:
    """List a photograph, and the other held ones that came with the same demographics and would replace none."""
    study, accepted = photograph.study, {photograph.uid: photograph}
    current = {each.uid for each in study.photographs if each.counts}
    for each in study.photographs:
        alike = each.state is PhotographState.HELD and each.sent_as == photograph.sent_as
        if alike and (_original(each) or each.uid not in current):
            accepted.setdefault(each.uid, each)
    return sorted(accepted.values(), key=lambda each: each.id)


def _admit(change: AdministrativeChange, photograph: Photograph) -> None:
    study = photograph.study
    change.audit("accepted a held photograph", study.id, f"Photograph {photograph.id}")
    if original := _original(photograph):
        change.effects.append(f"Accepted as a correction of photograph {original.id}: {name_photograph(photograph)}.")
        change.unwanted_files.append(photograph.file)
        photograph.state, photograph.file, photograph.has_pixels = PhotographState.DUPLICATE, None, False
        photograph.reason = f"It corrected the details of photograph {original.id}."
    else:
        change.effects.append(f"Accepted, to be screened: {name_photograph(photograph)}.")
        photograph.state, photograph.reason, photograph.copy_of_id = PhotographState.WAITING, "", None
        study.due_at = now()
        if study.state in (StudyState.HELD, StudyState.WITHDRAWN):
            study.state = StudyState.PENDING
        jobs.queue(change.session, Step.ANALYSE, photograph.id, study)
    change.note(study, f"Photograph {photograph.id} accepted.")


def _withdraw(change: AdministrativeChange, study: Study, photographs: list[Photograph], reason: str) -> None:
    for photograph in photographs:
        photograph.state, photograph.reason = PhotographState.WITHDRAWN, reason
        jobs.cancel(change.session, Step.ANALYSE, photograph.id)
        change.note(study, f"Photograph {photograph.id} withdrawn. {reason}".strip())
        change.audit("withdrew a photograph", study.id, f"Photograph {photograph.id}")
        change.effects.append(f"Withdrawn: {name_photograph(photograph)}.")
    tainted = _withdraw_results(change, study, {photograph.id for photograph in photographs})
    _include_the_copies(change, study, photographs)
    if tainted:
        _drop_other_findings(study, photographs)
    still_held = any(photograph.state is PhotographState.HELD for photograph in study.photographs)
    if not any(photograph.counts for photograph in study.photographs):
        study.state, study.due_at = StudyState.HELD if still_held else StudyState.WITHDRAWN, None
    elif tainted or (study.state is StudyState.HELD and not still_held):
        study.state, study.due_at = StudyState.PENDING, now()


def _include_the_copies(change: AdministrativeChange, study: Study, withdrawn: list[Photograph]) -> None:
    """Lock the other studies that have these pictures, so that what the reader saw reaches the right patient."""
    same = Photograph.fingerprint.in_([each.fingerprint for each in withdrawn]) & Photograph.state.not_in(LEFT_OUT)
    for other in sorted(set(change.session.scalars(select(Photograph.study_id).where(same))) - {study.id}):
        lock_study(change.session, other)


def _withdraw_results(change: AdministrativeChange, study: Study, photograph_ids: set[int]) -> bool:
    """Withdraw every result that used these photographs, and return whether there was any.

    A signature that was made without them stays.
    """
    tainted = [
        revision
        for revision in study.revisions
        if not revision.withdrawn and any(finding.photograph_id in photograph_ids for finding in revision.findings)
    ]
    results = results_resting_on(study, tainted, photograph_ids)
    if not tainted and not results:
        return False
    take_back(change.session, study, tainted, results, WithdrawalCause.WRONG_PATIENT)
    change.effects.append(f"Taken back from every destination: what rests on that in {name_study(study)}.")
    for revision in tainted:
        revision.withdrawn = True
    for review in dict.fromkeys(revision.review for revision in tainted if revision.review):
        change.effects.append(
            f"Withdrawn for good: {review.reader}'s signature on study {study.id}, as {review.grade}."
        )
    copy_result(study)
    study.machine_grade = study.second_look = None
    return True


def _drop_other_findings(study: Study, withdrawn: list[Photograph]) -> None:
    """Remove a reader's other findings for these photographs' eyes, unless a valid signature has them."""
    stands = study.signed_revision.circumstances.examination if study.signed_revision else Examination()
    without = study.examination.with_findings_of(stands)
    eyes = [eye for eye in Eye for each in withdrawn if each.finding and each.finding.eye in (eye, None)]
    right, left = ((without if eye in eyes else study.examination).eyes[eye] for eye in (Eye.RIGHT, Eye.LEFT))
    study.examination = replace(study.examination, right=right, left=left)


def _recorded(study: Study) -> str:
    return " ".join(str(reason) for _, reason in study.examination.criteria())


def _settle(change: AdministrativeChange, studies: list[Study]) -> None:
    """Remove the examination from each study that has no photograph left, and update the doubts about its patient."""
    for study in studies:
        # The right patient's photographs may come into the same study, and must not inherit another's pressures.
        if study.state is StudyState.WITHDRAWN and (said := _recorded(study)):
            change.effects.append(f"Removed from study {study.id}, so record it again for the right patient: {said}")
            change.note(study, "The examination was removed with the last photograph.")
            study.examination = Examination()
        matching.mark_doubts(change.session, change.settings, study.site, study.filed_under.demographics)

"""What the rest of a patient's history says about one of their visits. Pure rules."""

from collections.abc import Iterable

from screening.eye.dates import age_on
from screening.eye.progression import EarlierCdr, baselines
from screening.eye.study import Circumstances, Diagnosis
from screening.eye.terms import Eye
from screening.pathway.history import Arrangement, History, Visit


def circumstances_of_each(history: History) -> dict[int, Circumstances]:
    """Give the facts, besides its photographs, that affect each visit's grade. The keys are the visits' numbers."""
    seen = [(each, history.served_by(each)) for each in history.arrangements if each.seen]
    known: dict[int, Circumstances] = {}
    for place, visit in enumerate(history.visits):
        before = (each for each, served in seen if visit not in served and served[0].order < visit.order)
        known[visit.id] = Circumstances(
            only_eye=only_eye_at(history, visit),
            held=visit.held,
            age=age_on(visit.day, visit.born) if visit.born else None,
            earlier=_baselines(visit, history.visits[:place]),
            examination=visit.examination,
            misfiled_as=visit.misfiled_as,
            wrong_date=visit.wrong_date,
            diagnosis=diagnosis_of(last_hospital_finding(before)),
        )
    return known


def only_eye_at(history: History, visit: Visit) -> Eye | None:
    """Give the one eye that the patient is recorded as having. The record says nothing of visits before its own."""
    return history.one_eye.eye if history.one_eye and history.one_eye.since <= visit.day else None


def last_hospital_finding(arrangements: Iterable[Arrangement]) -> Arrangement | None:
    """Find the referral whose outcome says whether the patient now has glaucoma."""
    current: Arrangement | None = None
    for each in sorted((each for each in arrangements if each.seen), key=lambda each: (each.outcome_on, each.id)):
        if each.outcome and each.outcome.replaces(current.outcome if current else None):
            current = each
    return current


def is_under_care(finding: Arrangement | None) -> bool:
    """Return whether a referral's outcome leaves the patient under hospital care."""
    return finding is not None and finding.outcome is not None and finding.outcome.keeps_under_care


def diagnosis_of(finding: Arrangement | None) -> Diagnosis | None:
    if finding is None or finding.outcome is None or finding.outcome_on is None:
        return None
    return Diagnosis(finding.outcome.label, finding.outcome_on, is_under_care(finding))


def _baselines(visit: Visit, before: Iterable[Visit]) -> tuple[EarlierCdr, ...]:
    measured = [
        EarlierCdr(each.eye, other.day, each.cdr, each.photograph, another_site=other.site != visit.site)
        for other in before
        if _is_another_day(other, visit)
        for each in other.cdrs
    ]
    return baselines(measured)


def _is_another_day(earlier: Visit, visit: Visit) -> bool:
    """Return whether two visits may be on different days. Two studies of one day are one sitting, not a trend."""
    return earlier.day != visit.day or bool(earlier.wrong_date or visit.wrong_date)

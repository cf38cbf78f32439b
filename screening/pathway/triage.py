"""Where a visit stands on the worklist, and why, in a few words. Pure rules."""

from collections.abc import Iterator
from dataclasses import dataclass

from screening.eye.advice import IN_A_WORD
from screening.eye.reasons import Code, Reason
from screening.eye.study import StudyVerdict
from screening.eye.terms import Grade, Urgency
from screening.pathway.history import Visit
from screening.pathway.recommending import for_grade, for_pressure, is_emergency, most_urgent
from screening.store.terms import StudyState

MOST_REASONS = 2
IN_BRIEF = {
    Code.RISK_HIGH: "disc looks glaucomatous",
    Code.RISK_RAISED: "disc looks doubtful",
    Code.CDR_HIGH: "large cup",
    Code.CDR_RAISED: "large cup",
    Code.NO_RIM: "no rim",
    Code.THIN_RIM: "thin rim",
    Code.MYOPIC: "high myopia",
    Code.ASYMMETRY: "cups differ",
    Code.CUP_GROWN: "cup has grown",
    Code.CUP_SHRUNK: "cup smaller than before",
    Code.PRESSURE_RAISED: "pressure {pressure:g} mmHg",
    Code.AIR_PUFF_RAISED: "pressure {pressure:g} mmHg",
    Code.FIELD_DEFECT: "field defect",
    Code.GLAUCOMATOUS_SIGN: "{finding}",
    Code.FLAGGED_WHILE_MISFILED: "flagged under another patient",
    Code.GRADE_BEFORE_CORRECTION: "flagged before it was corrected",
    Code.SIGNED_GRADE_STANDS: "signed grade stands",
    Code.OVERRULED: "the reader's grade",
}
WHY_UNGRADABLE = {
    Code.EYE_MISSING: "an eye is missing",
    Code.EYE_UNCONFIRMED: "eye in doubt",
    Code.HELD: "a photograph is held",
    Code.CHILD: "a child",
    Code.MYOPIC: "high myopia",
    Code.OVERRULED: "the reader's grade",
}


@dataclass(frozen=True)
class Attention:
    """Why a visit is on the worklist. `alert` is what a reader must know besides the visit's own grade."""

    grade: Grade
    urgency: Urgency
    alert: str

    @property
    def place(self) -> int:
        return place_of(self.urgency, self.grade)


def place_of(urgency: Urgency, grade: Grade) -> int:
    """Give the number by which the worklist is sorted: emergencies first, then urgent studies, and then by grade."""
    return urgency.rank * len(Grade) + grade.rank


def places_of(grade: Grade) -> list[int]:
    return [place_of(urgency, grade) for urgency in Urgency]


PRESSING_PLACES = range(place_of(Urgency.ROUTINE, Grade.HIGH))
"""The places of the studies that call for an urgent or emergency step."""


def attention_for(visit: Visit) -> Attention | None:
    """Say whether a visit is on the worklist, and at what place."""
    if not (concerns := list(_concerns(visit))):
        return None
    grade, alert = min(concerns, key=lambda concern: concern[0].rank)
    by_pressure = for_pressure(visit.examination)
    if by_pressure.urgency is not Urgency.ROUTINE:
        highest = max(each.pressure or 0 for each in visit.examination.eyes.values())
        alert = ". ".join(filter(None, (f"{by_pressure.urgency.capitalize()}: pressure {highest:g} mmHg", alert)))
    return Attention(grade, most_urgent(for_grade(grade), by_pressure).urgency, alert)


def _concerns(visit: Visit) -> Iterator[tuple[Grade, str]]:
    """List why a reader must look at a visit: it is unread, it is an emergency, or something graver has come up."""
    if visit.state in (StudyState.PENDING, StudyState.HELD) and is_emergency(visit.examination):
        yield Grade.SUSPECT, "It has no result yet"
    if visit.grade is None or visit.state not in (StudyState.UNREAD, StudyState.SIGNED, StudyState.CLOSED):
        return
    if visit.state is StudyState.UNREAD:
        yield visit.grade, ""
    if visit.state is StudyState.SIGNED and visit.second_look:
        yield visit.second_look, f"Now looks {visit.second_look.label.lower()}"
    second = visit.second_opinion.grade if visit.disputed and visit.second_opinion else None
    if second and second.rank < visit.grade.rank:
        yield second, f"Second reader: {second.label.lower()}"


def in_brief(verdict: StudyVerdict) -> str:
    """Say in a few words why a study has its grade."""
    if verdict.grade is Grade.LOW:
        return "The reader's grade" if verdict.reason_codes[0].code is Code.OVERRULED else "No cupping found"
    if verdict.grade is Grade.DECLINED:
        return "No colour fundus photograph"
    words = dict.fromkeys(filter(None, (_brief(reason, verdict.grade) for reason in verdict.reason_codes)))
    said = ", ".join(list(words)[:MOST_REASONS]) or ("not readable" if verdict.grade is Grade.UNGRADABLE else "")
    return said[:1].upper() + said[1:]


def _brief(reason: Reason, grade: Grade) -> str:
    known = WHY_UNGRADABLE | IN_A_WORD if grade is Grade.UNGRADABLE else IN_BRIEF
    return known.get(reason.code, "").format_map(reason.values)

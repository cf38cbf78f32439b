"""The frozen facts about one patient from which their next step follows."""

from dataclasses import dataclass, field
from datetime import date, datetime

from screening.eye.clinical import Examination
from screening.eye.progression import ComparableCdr
from screening.eye.terms import Action, Eye, Grade, Urgency
from screening.settings.sites import MAIN_SITE
from screening.store.terms import Absence, Ending, FollowUpOutcome, ReadingState, StudyState


@dataclass(frozen=True)
class Opinion:
    """The current signature on a visit. One from before release 0.3.0 has no `urgency`.

    `asked_on` is the day on which its step was first asked for, so that an amendment does not postpone the step.
    `asked_at` is when the result that first asked for it was issued.
    """

    grade: Grade
    action: Action
    urgency: Urgency | None
    asked_on: date
    asked_at: datetime | None = None


@dataclass(frozen=True)
class SecondOpinion:
    """A masked second reading of a visit. It has a grade once it has been done."""

    state: ReadingState
    grade: Grade | None = None


@dataclass(frozen=True)
class Visit:
    """One study. Studies are numbered in the order in which they arrive.

    `taken_at` is the camera's time, or the arrival if the camera's clock gave the impossible `wrong_date`.
    `issued_at` is when its result was last signed or sent again under corrected details.
    `second_look` is the grade of a signed visit that has come to look graver than its reader saw it.
    `being_graded` says that it has changed and awaits the report step.
    """

    id: int
    taken_at: datetime
    arrived_at: datetime
    state: StudyState
    grade: Grade | None = None
    machine_grade: Grade | None = None
    opinion: Opinion | None = None
    second_opinion: SecondOpinion | None = None
    second_look: Grade | None = None
    examination: Examination = field(default_factory=Examination)
    cdrs: tuple[ComparableCdr, ...] = ()
    born: date | None = None
    wrong_date: date | None = None
    issued_at: datetime | None = None
    site: str = MAIN_SITE
    from_archive: bool = False
    being_graded: bool = False
    held: bool = False
    misfiled_as: Grade | None = None

    @property
    def day(self) -> date:
        return self.taken_at.date()

    @property
    def order(self) -> tuple[bool, datetime, int]:
        return visit_order(self.id, self.taken_at, undated=self.from_archive and self.wrong_date is not None)

    @property
    def screened(self) -> bool:
        """Whether it has a result that rests on a colour fundus photograph."""
        return self.opinion is not None or self.grade not in (None, Grade.DECLINED)

    @property
    def decision(self) -> Opinion | None:
        """Its signature. A low-risk visit that closed unread counts as having one that asks for a rescreen."""
        if self.opinion is None and self.state is StudyState.CLOSED:
            return Opinion(Grade.LOW, Action.RESCREEN, Urgency.ROUTINE, self.day)
        return self.opinion

    @property
    def disputed(self) -> bool:
        return self.second_opinion is not None and self.second_opinion.state is ReadingState.DISPUTED

    def follows(self, other: "Visit") -> bool:
        """Return whether it is surely a later visit: one that both arrived later and is dated later."""
        return self.screened and self.id > other.id and self.order > other.order


@dataclass(frozen=True)
class Arrangement:
    """A follow-up that was opened, and what the front desk has recorded on it.

    It is filed under the visit `visit_id`, and `serves` lists the visits whose signatures it answers. A rescreen that
    was opened because another follow-up ended names that one as `after_id`. `booked_as` is the urgency that it had
    when it was booked. `dropped` is why the pathway closed it, if it did. `due_on` and `issued_at` are the due date and
    the time of the newest result that it had when it was last planned.
    """

    id: int
    action: Action
    urgency: Urgency
    visit_id: int
    serves: tuple[int, ...]
    after_id: int | None = None
    booked_as: Urgency | None = None
    appointment_on: date | None = None
    written: bool = False
    missed: int = 0
    outcome: FollowUpOutcome | None = None
    outcome_on: date | None = None
    recorded_at: datetime | None = None
    closed_unseen: bool = False
    dropped: Ending | None = None
    due_on: date | None = None
    issued_at: datetime | None = None

    @property
    def seen(self) -> bool:
        """Whether the hospital examined the patient."""
        return self.outcome is not None and self.outcome.seen

    @property
    def finished(self) -> bool:
        """Whether the patient was seen, or someone entitled to has closed it with a reason."""
        return self.seen or self.closed_unseen

    def ended_before(self, visit: Visit) -> bool:
        """Return whether its outcome came before a visit. Within one day, what was recorded first came first."""
        if self.outcome_on != visit.day:
            return self.outcome_on is not None and self.outcome_on < visit.day
        return self.recorded_at is not None and self.recorded_at < visit.arrived_at

    def predates(self, visit: Visit) -> bool:
        """Return whether the hospital saw the patient on a day before a visit, and so cannot have answered it.

        An outcome is often recorded weeks late, and a newer visit may have joined the referral meanwhile.
        """
        if not self.seen or self.outcome_on is None or visit.id == self.visit_id:
            return False
        return self.outcome_on < min(visit.day, visit.arrived_at.astimezone().date())

    @property
    def booked(self) -> bool:
        """Whether it is booked and has no outcome yet."""
        return self.booked_as is not None and self.outcome is None


@dataclass(frozen=True)
class Departure:
    """A record that the patient has opted out, moved away or died, with the time when it was made."""

    absence: Absence
    recorded_at: datetime


@dataclass(frozen=True)
class OneEye:
    """The signature that says that the patient has one eye, and the day of the visit on which it was seen."""

    eye: Eye
    since: date
    review_id: int


@dataclass(frozen=True)
class History:
    """Everything that bears on one patient's care. The visits are kept oldest first."""

    visits: tuple[Visit, ...] = ()
    arrangements: tuple[Arrangement, ...] = ()
    departure: Departure | None = None
    one_eye: OneEye | None = None
    identity_in_doubt: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "visits", tuple(sorted(self.visits, key=lambda visit: visit.order)))

    def visit(self, visit_id: int) -> Visit:
        return next(visit for visit in self.visits if visit.id == visit_id)

    def served_by(self, arrangement: Arrangement) -> list[Visit]:
        """List the visits that a follow-up answers, oldest first."""
        named = (visit for visit in self.visits if visit.id in (arrangement.visit_id, *arrangement.serves))
        return [visit for visit in named if not arrangement.predates(visit)]


def visit_order(visit_id: int, taken_at: datetime, *, undated: bool) -> tuple[bool, datetime, int]:
    """Give the key that sorts a patient's visits, oldest first. An old study with no usable date comes first."""
    return not undated, taken_at, visit_id

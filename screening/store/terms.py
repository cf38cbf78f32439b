"""The states that the tables record. It imports nothing heavy, so `screening status` can use it."""

from datetime import date, datetime
from enum import StrEnum

from screening.store.clock import CLOCK


def now() -> datetime:
    return CLOCK.now()


def today() -> date:
    """Give the date in the server's time zone."""
    return now().astimezone().date()


class StudyState(StrEnum):
    PENDING = "pending"  # no revision yet
    UNREAD = "unread"  # on the worklist, perhaps reopened
    SIGNED = "signed"
    CLOSED = "closed"  # low, and the site lets those close unread
    DECLINED = "declined"
    HELD = "held"  # every one of its photographs is held
    WITHDRAWN = "withdrawn"


class PhotographState(StrEnum):
    WAITING = "waiting"
    ASSESSED = "assessed"  # graded or ungradable
    DECLINED = "declined"
    FAILED = "failed"  # set aside after crashing or hanging workers
    HELD = "held"  # contradicts what was received before
    DUPLICATE = "duplicate"  # another encoding of a photograph received before
    WITHDRAWN = "withdrawn"


LEFT_OUT = (PhotographState.HELD, PhotographState.DUPLICATE, PhotographState.WITHDRAWN)


class FollowUpState(StrEnum):
    OPEN = "open"
    BOOKED = "booked"
    TO_CANCEL = "to-cancel"  # no longer wanted, though it is booked or the hospital has its letter
    CLOSED = "closed"

    @property
    def label(self) -> str:
        return {FollowUpState.OPEN: "to arrange", FollowUpState.TO_CANCEL: "it must be cancelled"}.get(self, self.value)


class Ending(StrEnum):
    """Why a follow-up is no longer to be arranged."""

    OUTCOME = "outcome"
    VISIT = "visit"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"
    ABSENT = "absent"

    @property
    def label(self) -> str:
        return {
            Ending.OUTCOME: "it has an outcome",
            Ending.VISIT: "the patient came back",
            Ending.SUPERSEDED: "another step replaces it",
            Ending.ABSENT: "the patient has left the programme",
            Ending.WITHDRAWN: "the result was withdrawn",
        }[self]


class FollowUpOutcome(StrEnum):
    """What came of a follow-up. A hospital's finding closes it, and any other outcome does so only with a reason."""

    GLAUCOMA = "glaucoma"
    SUSPECT = "suspect"
    NO_GLAUCOMA = "no-glaucoma"
    OTHER_DISEASE = "other-disease"
    DID_NOT_ATTEND = "did-not-attend"
    DECLINED = "declined"
    CANCELLED = "cancelled"

    @property
    def seen(self) -> bool:
        """Whether the hospital examined the patient."""
        return self not in (self.DID_NOT_ATTEND, self.DECLINED, self.CANCELLED)

    @property
    def keeps_under_care(self) -> bool:
        """Whether the hospital goes on following a patient in whom it found this."""
        return self in (self.GLAUCOMA, self.SUSPECT)

    def replaces(self, earlier: "FollowUpOutcome | None") -> bool:
        """Return whether this finding takes the place of an earlier one. Another disease does not undo glaucoma."""
        return not (self is FollowUpOutcome.OTHER_DISEASE and earlier is not None and earlier.keeps_under_care)

    @property
    def label(self) -> str:
        return "glaucoma suspect" if self is FollowUpOutcome.SUSPECT else self.replace("-", " ")


class Absence(StrEnum):
    """Why a patient has left the programme."""

    OPTED_OUT = "opted-out"
    MOVED_AWAY = "moved-away"
    DIED = "died"

    @property
    def label(self) -> str:
        return self.replace("-", " ")


class PatientStatus(StrEnum):
    """Where a patient is on the pathway. Only the first three have a follow-up to arrange."""

    REFERRED = "referred"
    RETAKE = "retake"
    RESCREEN = "rescreen"
    TO_READ = "to-read"
    HOSPITAL_CARE = "hospital-care"
    OPTED_OUT = "opted-out"
    MOVED_AWAY = "moved-away"
    DIED = "died"
    NOT_SCREENED = "not-screened"

    @property
    def label(self) -> str:
        return {
            PatientStatus.RETAKE: "To come back for a retake",
            PatientStatus.RESCREEN: "To be screened again",
            PatientStatus.TO_READ: "Waiting for a reader",
            PatientStatus.HOSPITAL_CARE: "Under hospital care",
        }.get(self) or self.replace("-", " ").capitalize()


class ReadingState(StrEnum):
    """How far a second reading has got."""

    WAITING = "waiting"
    AGREED = "agreed"
    DISPUTED = "disputed"  # it awaits a third reader
    SETTLED = "settled"


class DeliveryState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    REFUSED = "refused"  # of a delivery: at least one of its objects was
    DROPPED = "dropped"  # superseded or withdrawn before it was sent


UNDELIVERED = (DeliveryState.WAITING, DeliveryState.REFUSED)


class Step(StrEnum):
    """The steps that are queued. Receiving is done while the sender waits."""

    ANALYSE = "analyse"
    REPORT = "report"
    DELIVER = "deliver"


class Role(StrEnum):
    PHOTOGRAPHER = "photographer"  # takes and sends photographs, and is shown no risk grade
    FRONT_DESK = "front-desk"  # books what readers have asked for
    READER = "reader"
    ADMINISTRATOR = "administrator"

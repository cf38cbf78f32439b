"""What a signature asks for, and what later signatures, visits and withdrawals do to that. Pure rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from screening.eye.reasons import Code
from screening.eye.study import StudyVerdict
from screening.eye.terms import Action, Grade
from screening.eye.thresholds import FLAG_ANYWAY
from screening.settings import Settings
from screening.store.terms import Ending, FollowUpOutcome, FollowUpState

USUAL_ACTION = {
    Grade.HIGH: Action.REFER,
    Grade.SUSPECT: Action.REFER,
    Grade.UNGRADABLE: Action.RETAKE,
    Grade.LOW: Action.RESCREEN,
}
EXAMINED = (Code.PRESSURE_RAISED, Code.FIELD_DEFECT, Code.GLAUCOMATOUS_SIGN)


@dataclass(frozen=True)
class Request:
    """What a signature asks the front desk to arrange."""

    action: Action
    urgent: bool = False

    @classmethod
    def of(cls, grade: Grade, action: Action) -> "Request":
        return cls(action, urgent=grade is Grade.HIGH and action is Action.REFER)


@dataclass(frozen=True)
class Progress:
    """A follow-up as the rules see it. It is `wanted` while its study's standing signature asks for it.

    It is `written` once its letters were printed.
    """

    request: Request
    wanted: bool
    booked: bool = False
    outcome: FollowUpOutcome | None = None
    written: bool = False

    @property
    def under_way(self) -> bool:
        """Whether someone outside the service may be acting on it."""
        return self.booked or (self.written and self.request.action is Action.REFER)


def default_actions(
    standing: tuple[Grade, Action] | None, last_visit: Grade | None, verdict: StudyVerdict | None = None
) -> dict[Grade, Action]:
    """Give the action for each grade, where the reader names none. A grade that stands keeps its action."""
    actions = dict(USUAL_ACTION)
    if last_visit is Grade.UNGRADABLE:
        actions[Grade.UNGRADABLE] = Action.REFER
    if verdict and _only_air_puff(verdict):
        actions[Grade.SUSPECT] = Action.RETAKE
    return actions | dict([standing] if standing else [])


def action_outdated(action: Action, signed: StudyVerdict, verdict: StudyVerdict) -> bool:
    """Whether a ground for referral has come since a reader chose not to refer, so that their choice is no default."""
    before, after = ({(r.code, r.eye) for r in each.reason_codes if r.code in EXAMINED} for each in (signed, verdict))
    repeat_only = action is Action.RETAKE and _only_air_puff(signed) and not _only_air_puff(verdict)
    return action is not Action.REFER and (repeat_only or bool(after - before))


def due_on(request: Request, signed: date, photographed: date, settings: Settings) -> date:
    """Work out when it falls due: a rescreen from the visit, and anything else from the signature."""
    if request.action is Action.RESCREEN:
        return min(photographed, signed) + timedelta(settings.rescreen_days)
    if request.action is Action.RETAKE:
        return signed + timedelta(settings.retake_days)
    return signed + timedelta(settings.urgent_referral_days if request.urgent else settings.referral_days)


def carried_over(request: Request, earlier: Sequence[Progress]) -> int | None:
    """Find which of a study's follow-ups a new signature continues, by index. None means that it opens another.

    So signing again neither repeats nor reopens a referral. One that becomes urgent is arranged anew, unless the
    patient has been seen.
    """
    for index, each in reversed(list(enumerate(earlier))):
        seen = each.outcome is not None and each.outcome.seen
        in_hand = each.wanted or seen or (each.under_way and each.outcome is None)
        soon_enough = each.request == request or seen or (each.request.urgent and (each.under_way or each.outcome))
        if each.request.action is request.action and in_hand and soon_enough:
            return index
    return None


def settle(follow_up: Progress, *, signed: bool, came_back: bool) -> tuple[FollowUpState, Ending | None]:
    """Give a follow-up's state, and why it has ended if it has.

    `signed` says that its study has a standing result, and `came_back` that the patient has a later visit. Only a
    person closes a referral that is still wanted, or under way.
    """
    referral = follow_up.request.action is Action.REFER
    if follow_up.outcome:
        return FollowUpState.CLOSED, Ending.OUTCOME
    if not follow_up.wanted:
        state = FollowUpState.TO_CANCEL if referral and follow_up.under_way else FollowUpState.CLOSED
        return state, Ending.SUPERSEDED if signed else Ending.WITHDRAWN
    if came_back and not referral:
        return FollowUpState.CLOSED, Ending.VISIT
    return FollowUpState.BOOKED if follow_up.booked else FollowUpState.OPEN, None


def _only_air_puff(verdict: StudyVerdict) -> bool:
    """Whether all that flags a study is a pressure by air-puff, on which alone NICE NG81 (1.1.2) refers no one."""
    codes = {reason.code for reason in verdict.reason_codes}
    return codes & {
        Code.GLAUCOMATOUS_SIGN,
        Code.GRADE_BEFORE_CORRECTION,
        Code.RISK_RAISED,
        Code.UNCODED,
        *FLAG_ANYWAY,
    } == {Code.AIR_PUFF_RAISED}

"""Follow-ups and signatures as lists, histories and reports give them."""

from screening.pathway.recommending import Recommendation
from screening.reports.result import Signature
from screening.store.tables import FollowUp, Revision


def describe(follow_up: FollowUp) -> str:
    """Say what a follow-up is and where it has got to, such as "Urgent referral: booked"."""
    name = Recommendation(follow_up.action, follow_up.urgency).label
    why = follow_up.outcome or follow_up.ending
    state = "to chase" if follow_up.to_chase else follow_up.state.label
    return f"{name.capitalize()}: {state}{f' ({why.label})' if why else ''}"


def signature_on(revision: Revision) -> Signature | None:
    review = revision.review
    return Signature(review.reader, review.signed_at, review.action, review.note, review.urgency) if review else None

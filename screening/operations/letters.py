"""Printing the letters of some follow-ups as one PDF, from each site's templates."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.errors import StaleError
from screening.eye.terms import Action, Grade
from screening.pathway.follow_ups import is_recall, visits_of
from screening.pipeline.building import RunDecoder, study_result
from screening.reading.second_reading import reading_of
from screening.reports.letters import Case, Letter, letters_for
from screening.reports.letters.pages import draw_letter
from screening.reports.page import Page
from screening.reports.pdf import draw_result
from screening.reports.result import Signature
from screening.store.audit import Actor
from screening.store.database import Store, lock_study
from screening.store.history import record
from screening.store.patient_tables import FollowUp
from screening.store.programme_tables import LetterTemplate, ReadingState
from screening.store.tables import Revision, Study
from screening.store.terms import FollowUpOutcome, FollowUpState, StudyState, now, today

MOST_LETTERS = 200
STANDING = (FollowUpState.OPEN, FollowUpState.BOOKED)


def templates_of(session: Session, site: str) -> dict[Letter, str]:
    own = {row.letter: row.text for row in session.scalars(select(LetterTemplate).filter_by(site=site))}
    return {letter: own.get(letter) or letter.default for letter in Letter}


def why_no_letter(session: Session, follow_up: FollowUp) -> str | None:
    """Say why a follow-up can have no letter now. Nothing holds up a referral that stands."""
    study = follow_up.study
    if follow_up.state not in STANDING:
        return f"The {follow_up.action.noun} of study {study.id} no longer stands."
    if follow_up.action is Action.REFER:
        return None
    if study.state not in (StudyState.SIGNED, StudyState.CLOSED) or study.due_at:
        return f"Study {study.id} has changed since it was signed, and must be read again first."
    if (reading := reading_of(session, study)) and reading.state is ReadingState.DISPUTED:
        return f"Two readers disagree on study {study.id}, and a third must decide first."
    if is_recall(follow_up) or study.grade is not Grade.LOW:
        return None
    if reading and reading.state is ReadingState.WAITING:
        return f"Study {study.id} awaits its second reading."
    if any(_gives_concern(each) for each in visits_of(session, study.person_id)):
        return f"Study {study.id} is low risk, but another visit is not, so no letter may reassure the patient."
    return None


def _gives_concern(study: Study) -> bool:
    """Whether a visit is flagged and unread, or its referral is unfinished or found glaucoma."""
    return (study.state is StudyState.UNREAD and study.grade in (Grade.HIGH, Grade.SUSPECT)) or any(
        each.state in STANDING or each.outcome in (FollowUpOutcome.GLAUCOMA, FollowUpOutcome.SUSPECT)
        for each in study.follow_ups
        if each.action is Action.REFER
    )


def _told_in_letters(study: Study) -> Revision:
    return study.signed_revision or study.revisions[-1]


def _basis(follow_up: FollowUp) -> tuple[object, ...]:
    """What its letters rest on, and when it last had any: two people may print one list at once."""
    told = _told_in_letters(follow_up.study).number
    return told, follow_up.version, is_recall(follow_up), follow_up.result_letter_at, follow_up.recall_letter_at


class Printing:
    """One PDF in the making. Iterating draws each follow-up's letters and gives the number done; `finish` ends it."""

    def __init__(self, store: Store, follow_up_ids: Sequence[int], run: RunDecoder) -> None:
        self.store, self.follow_up_ids, self.run = store, follow_up_ids, run
        self._document = Page()
        self._document.set_title("Letters")
        self._document.set_lang("en")
        self._blank = True
        self._drawn: dict[tuple[int, int, int], tuple[object, ...]] = {}  # `_basis`, by patient, study and follow-up
        self._templates: dict[str, dict[Letter, str]] = {}

    def __iter__(self) -> Iterator[int]:
        for done, follow_up_id in enumerate(self.follow_up_ids, 1):
            with self.store.read() as session:
                if not (follow_up := session.get(FollowUp, follow_up_id)):
                    raise StaleError("A patient was erased meanwhile. Print the letters again.")
                self._draw(session, follow_up)
            yield done

    def finish(self, name: str, actor: Actor) -> bytes:
        """Record that the letters were printed, and give the PDF, unless one of them has ceased to hold."""
        content = bytes(self._document.output())
        with self.store.write() as session:
            for (_, study_id, follow_up_id), basis in sorted(self._drawn.items()):
                lock_study(session, study_id)
                follow_up = session.get_one(FollowUp, follow_up_id)
                if _basis(follow_up) != basis or why_no_letter(session, follow_up):
                    raise StaleError(f"Study {study_id} changed meanwhile, or someone printed its letters. Try again.")
                recall = is_recall(follow_up)
                what = "Recall letter" if recall else "Letters with the result"
                setattr(follow_up, "recall_letter_at" if recall else "result_letter_at", now())
                record(session, study_id, f"{what} printed.", name)
                actor.did(session, "printed a letter", study_id, what)
        return content

    def _draw(self, session: Session, follow_up: FollowUp) -> None:
        if cause := why_no_letter(session, follow_up):
            raise StaleError(cause)
        study = follow_up.study
        revision = _told_in_letters(study)
        self._drawn[study.person_id, study.id, follow_up.id] = _basis(follow_up)
        case = self._case(follow_up, revision)
        if study.site not in self._templates:
            self._templates[study.site] = templates_of(session, study.site)
        for letter in letters_for(case):
            draw_letter(self._next_page(), letter, self._templates[study.site][letter], case)
            if letter is Letter.REFERRAL:
                draw_result(self._next_page(), study_result(self.store, revision, self.run))

    def _case(self, follow_up: FollowUp, revision: Revision) -> Case:
        study, review, settings = follow_up.study, revision.review, self.store.settings.at(follow_up.study.site)
        assert revision.verdict
        printed = [each.result_letter_at for each in study.follow_ups if each.result_letter_at]
        return Case(
            # A recall comes years later, when the patient may have another name.
            details=study.patient.details if is_recall(follow_up) else study.details,
            visit_date=study.taken_at.date(),
            verdict=revision.verdict,
            signature=Signature(review.reader, review.signed_at, review.action, review.note) if review else None,
            action=follow_up.action,
            urgent=follow_up.urgent,
            due_on=follow_up.due_on,
            recall=is_recall(follow_up),
            replaces=any(revision.follows_a_signature or each < revision.created_at for each in printed),
            booked=follow_up.booked_at is not None,
            appointment_on=follow_up.appointment_on,
            written_on=today(),
            institution=settings.institution,
            letterhead=settings.letterhead,
        )

    def _next_page(self) -> Page:
        if not self._blank:
            self._document.add_page()
        self._blank = False
        return self._document

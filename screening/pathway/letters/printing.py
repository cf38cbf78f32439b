"""Printing the letters of some follow-ups as one PDF, from each site's templates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.dicom.contact import Contact
from screening.errors import StaleError
from screening.eye.terms import Action
from screening.pathway.describing import signature_on
from screening.pathway.history import Visit
from screening.pathway.letters.pages import draw_letter
from screening.pathway.letters.rules import Letter, Letters, Recipient, letters_for, letters_on_closing
from screening.pathway.letters.wording import LetterFacts, VisitResult, shipped_template
from screening.pathway.loading import Loaded, load
from screening.pathway.planning import Plan, plan, policy_of
from screening.pathway.recommending import HOSPITAL_CARE
from screening.reports.page import Page
from screening.reports.pdf import draw_result
from screening.reports.result import StudyResult
from screening.settings import Settings
from screening.store.audit import Actor
from screening.store.contacts import contact_of
from screening.store.database import Store, lock_register, lock_study
from screening.store.history import record
from screening.store.programme_tables import LetterTemplate
from screening.store.tables import FollowUp, Revision, Study
from screening.store.terms import FollowUpState, now, today

MOST_LETTERS = 200
MOST_REPORTS = 3
"""How many visits' reports go with one referral. Its letter lists the findings of them all."""


@dataclass(frozen=True)
class Choice:
    """Which of a follow-up's letters to print: one recipient's or everyone's, and perhaps only pending ones."""

    recipient: Recipient | None = None
    only_pending: bool = False


@dataclass(frozen=True)
class Posting:
    """The chosen letters that may be printed now for a follow-up, and the visits that they tell of.

    The follow-up is the patient's next step, or else a referral that was closed unseen.
    """

    follow_up: FollowUp
    letters: Letters
    visits: tuple[Visit, ...]
    plan: Plan
    loaded: Loaded

    @property
    def basis(self) -> tuple[object, ...]:
        """Everything that its letters depend on. If this changes during printing, the printing is refused.

        It includes when they were last printed, because two people may print one list at the same time.
        """
        row = self.follow_up
        return row.id, row.version, row.issued_at, self.letters, *(_printed_at(row, each) for each in Letter)


def templates_of(session: Session, site: str) -> dict[Letter, str]:
    own = {row.letter: row.text for row in session.scalars(select(LetterTemplate).filter_by(site=site))}
    return {letter: own.get(letter) or shipped_template(letter) for letter in Letter}


def posting_for(session: Session, settings: Settings, follow_up: FollowUp, choice: Choice) -> Posting:
    """Find a follow-up's letters. Those of a referral that was closed unseen belong to any rescreen that follows it."""
    loaded = load(session, follow_up.study.patient)
    planned = plan(loaded.history, policy_of(settings), today())
    step = planned.next_step
    if step and step.continues and follow_up.id in (step.continues.id, step.after and step.after.id):
        row, visits = loaded.follow_ups[step.continues.id], step.serves
        allowed = letters_for(loaded.history, step, today())
    elif follow_up.action is Action.REFER and follow_up.reason:
        referral = next(each for each in loaded.history.arrangements if each.id == follow_up.id)
        row, visits = follow_up, (loaded.history.visit(referral.visit_id),)
        allowed = letters_on_closing(loaded.history, planned, referral)
    else:
        raise StaleError(f"The {follow_up.action.noun} of study {follow_up.study_id} no longer stands.")
    chosen = [each for each in allowed.printable if choice.recipient in (None, each.recipient)]
    chosen = [each for each in chosen if not choice.only_pending or _is_pending(row, each)]
    withheld = "" if allowed.printable and choice.recipient is Recipient.DOCTOR else allowed.withheld
    return Posting(row, Letters(tuple(chosen), withheld), visits, planned, loaded)


class Printing:
    """One PDF in the making. Iterating draws each follow-up's letters and gives the number done; `finish` ends it.

    `report_of` gathers what a revision's report shows, for the pages that follow a referral letter.
    """

    def __init__(
        self, store: Store, follow_up_ids: Sequence[int], choice: Choice, report_of: Callable[[Revision], StudyResult]
    ) -> None:
        self.store, self.follow_up_ids, self.choice, self.report_of = store, follow_up_ids, choice, report_of
        self._document = Page()
        self._document.set_title("Letters")
        self._document.set_lang("en")
        self._blank = True
        self._drawn: dict[int, tuple[object, ...]] = {}  # each follow-up's `Posting.basis`
        self._templates: dict[str, dict[Letter, str]] = {}

    def __iter__(self) -> Iterator[int]:
        for done, follow_up_id in enumerate(self.follow_up_ids, 1):
            with self.store.read() as session:
                posting = posting_for(session, self.store.settings, _find(session, follow_up_id), self.choice)
                self._draw(session, posting)
            yield done

    def finish(self, name: str, actor: Actor) -> bytes:
        """Record that the letters were printed, and give the PDF.

        Raises StaleError if any has changed since it was drawn.
        """
        content = bytes(self._document.output())
        with self.store.write() as session:
            lock_register(session)
            for follow_up_id, basis in self._drawn.items():
                study = lock_study(session, _find(session, follow_up_id).study_id)
                session.refresh(row := _find(session, follow_up_id))
                current = row.state in (FollowUpState.OPEN, FollowUpState.BOOKED)
                posting = posting_for(session, self.store.settings, row, self.choice) if current or row.reason else None
                if posting is None or posting.basis != basis:
                    raise StaleError(f"Study {study.id} changed meanwhile, or someone printed its letters. Try again.")
                for letter in posting.letters.printable:
                    if current:  # A closed referral keeps the times of its own letters, in case it is reopened.
                        setattr(row, _stamp(letter), now())
                    record(session, study.id, f"Letter printed. {letter.label}.", name)
                    actor.did(session, "printed a letter", study.id, letter.label)
        return content

    def _draw(self, session: Session, posting: Posting) -> None:
        if not posting.letters.printable:
            raise StaleError(why_none(posting))
        site = posting.follow_up.site
        self._drawn[posting.follow_up.id] = posting.basis
        revisions = [_told_in_letters(posting.loaded.studies[visit.id]) for visit in posting.visits]
        contact = contact_of(session, posting.follow_up.study.patient)
        facts = _facts(posting, revisions, self.store.settings.at(site), contact)
        if site not in self._templates:
            self._templates[site] = templates_of(session, site)
        for letter in posting.letters.printable:
            draw_letter(self._next_page(), letter, self._templates[site][letter], facts)
            for revision in revisions[:MOST_REPORTS] if letter is Letter.REFERRAL else ():
                draw_result(self._next_page(), self.report_of(revision))

    def _next_page(self) -> Page:
        if not self._blank:
            self._document.add_page()
        self._blank = False
        return self._document


def why_none(posting: Posting) -> str:
    row = posting.follow_up
    return posting.letters.withheld or f"The {row.action.noun} of study {row.study_id} has no such letter to print now."


def _find(session: Session, follow_up_id: int) -> FollowUp:
    if not (follow_up := session.get(FollowUp, follow_up_id)):
        raise StaleError("A patient was erased meanwhile. Print the letters again.")
    return follow_up


def _stamp(letter: Letter) -> str:
    """Name the column that says when such a letter was last printed."""
    if letter.recipient is Recipient.DOCTOR:
        return "doctor_letter_at"
    return "recall_letter_at" if letter is Letter.RECALL else "result_letter_at"


def _printed_at(follow_up: FollowUp, letter: Letter) -> datetime | None:
    printed_at: datetime | None = getattr(follow_up, _stamp(letter))
    return printed_at


def _is_pending(follow_up: FollowUp, letter: Letter) -> bool:
    """Return whether a letter was never printed or, unless it is a recall, the result has changed since."""
    printed_at, issued_at = _printed_at(follow_up, letter), follow_up.issued_at
    return printed_at is None or (letter is not Letter.RECALL and issued_at is not None and printed_at < issued_at)


def _told_in_letters(study: Study) -> Revision:
    """Give the signed revision or, for a study that closed unread or was withdrawn since, its last result."""
    return study.signed_revision or next(each for each in reversed(study.revisions) if each.verdict)


def _result_of(revision: Revision) -> VisitResult:
    assert revision.verdict
    prevalence = next(filter(None, (each.assessment.prevalence for each in revision.findings)), None)
    day, examination = revision.study.taken_at.date(), revision.circumstances.examination
    return VisitResult(day, revision.verdict, signature_on(revision), examination, prevalence)


def _facts(posting: Posting, revisions: Sequence[Revision], settings: Settings, contact: Contact) -> LetterFacts:
    row, step, rows = posting.follow_up, posting.plan.next_step, posting.loaded.follow_ups
    coming = rows[step.continues.id] if step and step.continues else row
    ended = rows[row.after_id] if row.after_id else row
    about_these = [each for each in rows.values() if each is row or set(each.serves) & set(row.serves)]
    printed = [at for each in about_these for at in (each.result_letter_at, each.doctor_letter_at) if at]
    changed_at = max([each.created_at for each in revisions] + ([row.issued_at] if row.issued_at else []))
    amended = any(each.follows_a_signature for each in revisions)
    return LetterFacts(
        demographics=row.study.patient.demographics,
        results=tuple(map(_result_of, revisions)),
        step=step.step if step else HOSPITAL_CARE,
        due_on=coming.due_on,
        booked=coming.state is FollowUpState.BOOKED,
        appointment_on=coming.appointment_on,
        written_on=today(),
        institution=settings.institution,
        letterhead=settings.letterhead,
        replaces=not (row.after_id or row.reason) and any(amended or at < changed_at for at in printed),
        diagnosis=posting.plan.diagnosis,
        may_be_misfiled=any(visit.held for visit in posting.visits),
        closed_because=ended.reason,
        contact=contact,
        referral_address=settings.referral_address,
    )

"""What other patients' studies hold of one who is being erased: pictures, details since corrected, and typed words."""

import re
from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import Text, select, type_coerce, union
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.dicom.stripping import without_patient
from screening.errors import StaleError
from screening.patients.administration import AdministrativeChange, name_photograph, name_study
from screening.patients.identity import contradictions, one_sitting, same_id
from screening.patients.removals import objects_to_remove
from screening.store.database import lock_study
from screening.store.deliveries import drop
from screening.store.search import terms_of, words_of
from screening.store.tables import Photograph, Review, Revision, Study
from screening.store.terms import DeliveryState, PhotographState

ERASED = "[erased]"
# A shorter ID in a sentence is more likely a count, or a photograph's number.
SHORTEST_ID = 4


def unfinished_withdrawal(session: Session, study: Study) -> str | None:
    """Say why a study cannot be erased yet. A withdrawal needs the patient's details to find what it takes back."""
    waiting = {each.revision for each in study.deliveries if each.state is DeliveryState.WAITING}
    if any(each.is_withdrawal and (each in waiting or not each.built) for each in study.revisions):
        return (
            f"A withdrawal for study {study.id} is still on its way. Erase the patient once it has gone: "
            f"`screening status {study.id}` says what holds it up."
        )
    refused = {
        each.destination
        for each in study.deliveries
        if each.state is DeliveryState.REFUSED and each.revision.is_withdrawal
    }
    if refused and (where := sorted(refused & {each.destination for each in objects_to_remove(session, study.id)})):
        return (
            f"A withdrawal for study {study.id} was refused by {' and '.join(where)}. Before you erase the patient, "
            "retry it on Operations, or remove the objects by hand and tick them off there."
        )
    return None


def require_withdrawals_sent(session: Session, study: Study) -> None:
    if why := unfinished_withdrawal(session, study):
        raise StaleError(why)


def erase_pictures(change: AdministrativeChange, person_id: int, studies: Sequence[Study]) -> list[Photograph]:
    """Remove the patient's pictures from the other patients' studies that they were withdrawn from."""
    own = {each.fingerprint for study in studies for each in study.photographs if each.counts and each.file}
    copies = select(Photograph).join(Study).where(Photograph.fingerprint.in_(own), Study.person_id != person_id)
    copies = copies.order_by(Photograph.id)
    # One that is held may be the right copy, and the only one that its patient has.
    change.effects += [
        f"Kept, as it is held: photograph {each.id} in study {each.study_id}, which is also one of this patient's "
        "pictures. If it is theirs, withdraw it before erasing."
        for each in change.session.scalars(copies.where(Photograph.state == PhotographState.HELD))
    ]
    strays = list(change.session.scalars(copies.where(Photograph.state == PhotographState.WITHDRAWN)))
    for stray in strays:
        study = lock_study(change.session, stray.study_id)
        change.effects.append(f"Erased: this patient's picture, which was withdrawn as {name_photograph(stray)}.")
        change.unwanted_files += [stray.file, stray.close_up_file]
        stray.file, stray.close_up_file, stray.has_pixels = None, None, False
        _erase_results(change, [each for each in study.revisions if stray in (f.photograph for f in each.findings)])
    return strays


def erase_demographics(change: AdministrativeChange, person_id: int, known_as: Collection[Demographics]) -> None:
    """Remove the patient's details from the studies that came, or were once reported, under them."""
    ways = [select(Study.id).where(Study.patient_id.in_({each.patient_id for each in known_as} - {""}))]
    for text in {text for each in known_as for text in (each.patient_id, each.patient_name)} - {""}:
        stored = msgspec.json.encode(text).decode()
        for table, column in ((Photograph, Photograph.sent_as), (Revision, Revision.filed_as)):
            ways += [select(table.study_id).where(type_coerce(column, Text).contains(stored, autoescape=True))]
    others = select(Study.id).where(Study.id.in_(union(*ways)), Study.person_id != person_id).order_by(Study.id)
    for study_id in change.session.scalars(others).all():
        if _was_filed_as(change, study_id, known_as):
            _erase_demographics_in(change, lock_study(change.session, study_id), known_as)


def erase_mentions(change: AdministrativeChange, person_id: int, known_as: Collection[Demographics]) -> None:
    """Remove the patient's name and ID from the reasons for withdrawals, and from notes that were withdrawn."""
    mentions, others = _Mentions(known_as), Study.person_id != person_id
    withdrawn = select(Photograph.study_id, Photograph.reason).filter_by(state=PhotographState.WITHDRAWN)
    noted = select(Review.study_id, Review.note).where(Review.note != "")
    texts = change.session.execute(union(*(each.join(Study).where(others) for each in (withdrawn, noted))))
    for study_id in sorted({study_id for study_id, text in texts if mentions.are_in(text)}):
        _erase_mentions_in(change, lock_study(change.session, study_id), mentions)


class _Mentions:
    """The words that name a patient. A given name or a birth date counts only beside the family name or the ID."""

    def __init__(self, known_as: Collection[Demographics]) -> None:
        self._telling: set[str] = set()
        self._all: set[str] = set()
        for each in known_as:
            families = "=".join(script.partition("^")[0] for script in each.patient_name.split("="))
            ids = {term for term in terms_of("", each.patient_id, "") if len(term) >= SHORTEST_ID}
            born = [f"{each.birth_date:{form}}" for form in ("%Y%m%d", "%d%m%Y", "%m%d%Y") if each.birth_date]
            self._telling |= terms_of(families, "", "") | ids
            self._all |= terms_of(each.patient_name, "", "").union(ids, born)

    def are_in(self, text: str) -> bool:
        return any(_names(word, self._telling) for word in text.split())

    def removed_from(self, text: str, study: Study) -> str:
        """Give the text without them. A word that is also the study's own patient's stays."""
        words = self._all - terms_of(study.patient_name, study.patient_id, "") if self.are_in(text) else set()
        return re.sub(r"\S+", lambda word: ERASED if _names(word[0], words) else word[0], text)


def _names(word: str, terms: set[str]) -> bool:
    """Whether a word has one of the terms in it. Initials do not count, and some scripts put no space round a name."""
    parts = words_of(word)
    whole = "".join(parts)
    return any(len(term) > 1 and term in (whole, *parts) if term.isascii() else term in whole for term in terms)


def _is_theirs(demographics: Demographics | None, now: Demographics, known_as: Collection[Demographics]) -> bool:
    """Whether details that a study had, and has no longer, are the patient's, or have the patient's ID or name."""
    if not (demographics and (gone := contradictions(demographics, now))):
        return False
    naming = {"patient_id", "patient_name"}.intersection(gone)
    return any(
        one_sitting(demographics, each) or any(getattr(demographics, name) == getattr(each, name) for name in naming)
        for each in known_as
    )


def _was_filed_as(change: AdministrativeChange, study_id: int, known_as: Collection[Demographics]) -> bool:
    """Read columns alone, since an administrator of one site may not load another's study."""
    session, fields = change.session, (getattr(Study, name) for name in Demographics.__dataclass_fields__)
    now = Demographics.of(session.execute(select(*fields).where(Study.id == study_id)).one())
    sent = session.execute(select(Photograph.sent_as, Photograph.copy_of_id).filter_by(study_id=study_id)).all()
    filed = session.scalars(select(Revision.filed_as).filter_by(study_id=study_id)).all()
    # A correction that was accepted before the first revision leaves the earlier details in the files alone.
    resent = any(each.copy_of_id for each in sent) and any(same_id(now, each) for each in known_as)
    return resent or any(_is_theirs(each, now, known_as) for each in (*(row.sent_as for row in sent), *filed))


def _erase_demographics_in(change: AdministrativeChange, study: Study, known_as: Collection[Demographics]) -> None:
    require_withdrawals_sent(change.session, study)
    change.effects.append(f"Erased: any details of this patient's that {name_study(study)} had before a correction.")
    change.note(study, "The details that it came with were erased from its files, as a patient whom they may name was.")
    misfiled = [each for each in study.revisions if _is_theirs(each.filed_as, study.demographics, known_as)]
    _erase_results(change, misfiled, current_too=True)
    for revision in misfiled:
        revision.filed_as = study.demographics
    for photograph in study.photographs:
        if _is_theirs(photograph.sent_as, study.demographics, known_as):
            photograph.sent_as = study.demographics
        if photograph.file:
            photograph.file = change.rewrite(photograph.file, without_patient)


def _erase_mentions_in(change: AdministrativeChange, study: Study, mentions: _Mentions) -> None:
    for photograph in (each for each in study.photographs if each.state is PhotographState.WITHDRAWN):
        if (reason := mentions.removed_from(photograph.reason, study)) != photograph.reason:
            change.effects.append(
                f"Erased: this patient's name or ID, in why {name_photograph(photograph)} was withdrawn."
            )
            for event in study.events:
                event.text = event.text.replace(f"withdrawn. {photograph.reason}".strip(), f"withdrawn. {reason}")
            photograph.reason = reason
    for review in dict.fromkeys(each.review for each in study.revisions if each.review):
        if (note := mentions.removed_from(review.note, study)) == review.note:
            continue
        signed = [each for each in study.revisions if each.review is review]
        if all(each.withdrawn for each in signed):
            change.effects.append(f"Erased: this patient's name or ID, in a withdrawn note on {name_study(study)}.")
            review.note = note
            _erase_results(change, signed)
        else:
            change.effects.append(f"Kept, as it is signed: a note on {name_study(study)}, which may name this patient.")


def _erase_results(change: AdministrativeChange, revisions: Sequence[Revision], current_too: bool = False) -> None:
    """Remove the files of these revisions' withdrawn objects, or of all, and drop their refused deliveries."""
    for revision in revisions:
        for result in (each for each in revision.results if each.rejected_by or current_too):
            change.unwanted_files.append(result.file)
            result.file = None
        for delivery in revision.study.deliveries:
            if delivery.revision is revision and delivery.state is DeliveryState.REFUSED:
                drop(change.session, delivery, "It named a patient who was erased.")

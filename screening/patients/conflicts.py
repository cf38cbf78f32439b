"""Where an arriving photograph belongs, and what it contradicts. Pure rules, over what was received under its UIDs.

A photograph that contradicts another is held, and never merged or overwritten, until an administrator decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from screening.dicom.header import Demographics
from screening.errors import as_list
from screening.eye.terms import Eye
from screening.patients.identity import FIELD_NAMES, contradictions, is_correction, one_sitting, one_slip
from screening.store.terms import LEFT_OUT, PhotographState


@dataclass(frozen=True)
class Filed:
    """One instance: where it is filed, and enough to tell it from another with its UID.

    `sent_as` are the details that it came with, and `filed_as` its study's, which may have been corrected since.
    """

    uid: str
    study_uid: str
    fingerprint: str
    eye: Eye | None
    sent_as: Demographics
    filed_as: Demographics
    is_photograph: bool = True
    state: PhotographState = PhotographState.WAITING
    id: int = 0
    study_id: int = 0
    copy_of: int | None = None
    site: str = ""

    @property
    def counts(self) -> bool:
        return self.state not in LEFT_OUT

    @property
    def stands(self) -> bool:
        """Whether a result may rest on it. An angiogram contradicts nothing."""
        return self.counts and self.is_photograph

    def is_labelled_as(self, other: "Filed") -> bool:
        return (self.uid, self.study_uid, self.eye) == (other.uid, other.study_uid, other.eye)

    def agrees_with(self, sent: Demographics) -> bool:
        """Whether these details say nothing against the ones that it came with, or against its study's."""
        known = (self.sent_as,) if self.state is PhotographState.HELD else (self.sent_as, self.filed_as)
        return any(one_sitting(each, sent) and not contradictions(each, sent) for each in known)


@dataclass(frozen=True)
class Placing:
    """The study that an instance joins, or None for a new one.

    It `repeats` one that is known, or is held because it `contradicts` one. `corrects` says that the two differ only
    in their details, and `copies` that they have the same pixels under other UIDs and patients.
    """

    study_id: int | None
    repeats: Filed | None = None
    contradicts: Filed | None = None
    corrects: bool = False
    copies: bool = False


def place(new: Filed, collisions: Sequence[Filed], same_pixels: Sequence[Filed] = ()) -> Placing:
    """Decide on an instance, given what was received under its instance UID or its study UID, or with its pixels."""
    by_id = {each.id: each for each in collisions}
    copies = [each for each in collisions if each.is_labelled_as(new) and each.fingerprint == new.fingerprint]
    originals = [by_id[each.copy_of or each.id] if each.state is PhotographState.DUPLICATE else each for each in copies]
    for known in originals:
        if (known.counts or known.state is PhotographState.HELD) and known.agrees_with(new.sent_as):
            return Placing(known.study_id, repeats=known)
    for known in originals:
        if known.counts and is_correction(known.filed_as, new.sent_as):
            return Placing(known.study_id, None if known.stands else known, known, corrects=True)

    study_id = _own_study(new, collisions)
    withdrawn = [each for each in collisions if each.state is PhotographState.WITHDRAWN and each.uid == new.uid]
    against = conflicts_of(new, study_id, collisions) + [each for each in withdrawn if each.study_id == study_id]
    if against and new.is_photograph:
        return Placing(study_id, contradicts=against[0])
    anothers = next((each for each in same_pixels if each.study_id != study_id and _is_anothers(each, new)), None)
    return Placing(study_id, contradicts=anothers, copies=anothers is not None)


def conflicts_of(new: Filed, study_id: int | None, collisions: Sequence[Filed]) -> list[Filed]:
    """List what stands against it: its own UID first and then, unless its study is let in already, its study's."""
    current = [other for other in collisions if other.stands]
    conflicts = [other for other in current if other.uid == new.uid]
    if not any(other.study_id == study_id for other in current):
        conflicts += [other for other in current if other.study_uid == new.study_uid and other.uid != new.uid]
    return conflicts


def why_held(new: Filed, placing: Placing) -> str:
    """Say why a photograph is held. The reason names no one, and gives no number of another site's."""
    other = placing.contradicts
    assert other
    if placing.corrects:
        return correction_of(other.id, other.filed_as, new.sent_as)
    if other.state is PhotographState.WITHDRAWN:
        return f"Its instance UID was withdrawn from this study before, as photograph {other.id}."
    if placing.copies:
        where = f"as photograph {other.id} in study {other.study_id}" if other.site == new.site else "at another site"
        return f"The same picture was received before under another patient, {where}."
    if other.site != new.site:
        return f"Its {'instance' if other.uid == new.uid else 'study'} UID was received before, at another site."
    if other.uid != new.uid:
        return f"Its study UID was received before under another patient, as study {other.study_id}."
    if other.study_id == placing.study_id:
        difference = "naming another eye" if other.eye != new.eye else "with other pixels"
    elif one_sitting(other.filed_as, new.sent_as):
        difference = f"under another study UID, in study {other.study_id}"
    else:
        difference = f"under another patient, in study {other.study_id}"
    return f"Its instance UID was received before {difference}, as photograph {other.id}."


def correction_of(photograph_id: int, before: Demographics, after: Demographics) -> str:
    changed = as_list(FIELD_NAMES[name] for name in contradictions(before, after)) or "details"
    return f"It is a correction: photograph {photograph_id} again, with another {changed}."


def _is_anothers(copy: Filed, new: Filed) -> bool:
    """Return whether a copy is filed under someone else. A PACS may add or drop the issuer of one person's ID."""
    return not one_sitting(copy.filed_as, replace(new.sent_as, issuer=copy.filed_as.issuer))


def _own_study(new: Filed, collisions: Sequence[Filed]) -> int | None:
    """Find its patient's study under its study UID. Demographics that fit two people fit neither.

    Old demographics still find a corrected study, unless they were another person's, who may come next.
    """
    fitting = [
        each
        for each in collisions
        if each.study_uid == new.study_uid
        and (
            one_sitting(each.filed_as, new.sent_as)
            or (each.counts and each.sent_as == new.sent_as and one_slip(each.filed_as, new.sent_as))
        )
    ]
    exactly = [each for each in fitting if each.sent_as == new.sent_as]
    for candidates in (
        [each for each in exactly if each.stands],
        [each for each in fitting if each.stands],
        exactly[-1:] or fitting[-1:],
    ):
        if studies := {each.study_id for each in candidates}:
            return studies.pop() if len(studies) == 1 else None
    return None

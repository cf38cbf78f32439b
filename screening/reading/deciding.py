"""Which grade a reader starts from, which they may sign, and which decisions need a note. Pure rules."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from unicodedata import category

from screening.errors import ScreeningError
from screening.eye.assessment import Assessment
from screening.eye.study import Circumstances, StudyVerdict
from screening.eye.terms import READERS_GRADES, Action, Grade
from screening.pathway.recommending import Recommendation

LONGEST_NOTE = 2000


@dataclass(frozen=True)
class LastSignature:
    """The signature that a new one would replace.

    `offered` is the grade that the measures gave at the time. `is_own` says that the same reader made it. `is_outdated`
    says that the study was reopened or needs a second look. `disputed_as` is the grade of a second reader who disagrees
    with it.
    """

    reader: str
    grade: Grade
    step: Recommendation
    note: str
    offered: Grade
    is_own: bool = True
    is_outdated: bool = False
    disputed_as: Grade | None = None


@dataclass(frozen=True)
class NoteNeeded:
    """What a note must say. If it `must_be_new`, the last signature's note will not do."""

    why: str
    must_be_new: bool = False

    @property
    def request(self) -> str:
        return f"Add a {'new ' if self.must_be_new else ''}note that says {self.why}."


@dataclass(frozen=True)
class Choices:
    """What a reader decides between. `offered` is the grade that the measures give, with the reader's corrections.

    `changes_findings` says whether they have changed a photograph, the examination or which eyes the patient has.
    """

    offered: Grade
    default_steps: Mapping[Grade, Recommendation]
    steps: tuple[Recommendation, ...]
    last: LastSignature | None = None
    changes_findings: bool = False

    @property
    def starting_grade(self) -> Grade:
        """The grade that the form shows until the reader chooses one. A signed grade rises with the measures."""
        if self.last is None:
            return self.offered
        if self.last.grade is Grade.UNGRADABLE and (self.last.is_outdated or self.offered is not self.last.offered):
            return self.offered
        return min(self.last.grade, self.offered, key=lambda each: each.rank) if self._has_news else self.last.grade

    def note_needed(self, grade: Grade, step: Recommendation) -> NoteNeeded | None:
        """Say what a note must explain, if anything. A need for a new note comes before any other."""
        return max(self._needs(grade, step), key=lambda each: each.must_be_new, default=None)

    def missing_note(self, grade: Grade, step: Recommendation, note: str) -> NoteNeeded | None:
        """Say what a note must explain, if this note is missing or only repeats the last one."""
        needed = self.note_needed(grade, step)
        old = self.last.note if self.last and needed and needed.must_be_new else ""
        return needed if note.strip() in ("", old) else None

    @property
    def _has_news(self) -> bool:
        """Whether the study has changed, or its measures have become graver, since the last signature."""
        return self.last is not None and (self.last.is_outdated or self.offered.rank < self.last.offered.rank)

    def _needs(self, grade: Grade, step: Recommendation) -> Iterator[NoteNeeded]:
        last, is_lowered = self.last, grade.rank > self.offered.rank
        if last and grade is not last.grade:
            yield NoteNeeded(f"why the grade changes from {last.grade.label.lower()}", must_be_new=True)
        elif last and is_lowered:
            yield NoteNeeded(f"why the grade is not {self.offered.label.lower()}", must_be_new=self._has_news)
        elif not last and grade is not self.offered:
            yield NoteNeeded("why you changed the grade")
        if last and last.disputed_as and grade.rank > last.disputed_as.rank:
            yield NoteNeeded("why you disagree with the second reader", must_be_new=True)

        usual = max([self.default_steps[grade], *([last.step] if last else [])], key=lambda each: each.weight)
        if step.weight < usual.weight and grade is Grade.HIGH and step.action is not Action.REFER:
            yield NoteNeeded("why a high-risk patient is not referred", must_be_new=last is not None)
        elif step.weight < usual.weight:
            yield NoteNeeded(f"why you chose {step.label} in place of {usual.label}", must_be_new=last is not None)

        if last and not last.is_own and (self.changes_findings or step != last.step):
            yield NoteNeeded(f"why you change what {last.reader} signed", must_be_new=True)


def check_note(note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise ScreeningError(f"The note is longer than {LONGEST_NOTE} characters.")
    if any(category(letter) in ("Cc", "Cs") for letter in note if letter not in "\r\n\t"):
        raise ScreeningError("The note has a control character, which a report cannot hold.")


def check_grade(grade: Grade) -> None:
    if grade not in READERS_GRADES:
        raise ScreeningError(f"A reader's grade is one of {', '.join(READERS_GRADES)}.")


def why_not_low(assessments: Collection[Assessment], verdict: StudyVerdict, known: Circumstances) -> str | None:
    """Say why a reader may not sign a study as low risk, or return None if they may.

    A reader may overrule how the machine judged a photograph, but cannot clear an eye that they have not seen.
    """
    if known.held:
        return (
            "A photograph that may belong to this study is held, so the study cannot be low risk. "
            "Ask an administrator to accept or withdraw it."
        )
    for eye in (each for each in verdict.eyes if each.eye and known.only_eye in (None, each.eye)):
        own = [found for found in assessments if found.meant_as_photograph and found.eye is eye.eye]
        if eye.index is None:
            cause = "there is no photograph"
            cure = "Set which eye each photograph shows, or record that the patient has one eye."
        elif all(found.unreadable for found in own):
            cause, cure = "no photograph could be read", ""
        elif all(found.unreadable or found.rejected for found in own):
            cause, cure = "its photographs are rejected", "Use one after all, or sign the study as ungradable."
        elif eye.in_doubt:
            cause, cure = "its photograph may show the other eye", "Set which eye it shows."
        else:
            continue
        return f"{eye.label}: {cause}, so the study cannot be low risk. {cure}".strip()
    return None

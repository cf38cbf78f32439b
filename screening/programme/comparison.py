"""Two sets of weights compared on the same patients, as figures and as one self-contained page."""

import base64
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2
from sqlalchemy import select

from screening.eye.grades import as_risk
from screening.eye.terms import NOT_A_DEVICE, READERS_GRADES, Grade
from screening.programme.counting import diagnosed_visits
from screening.programme.diagnosis import ReferenceStandard
from screening.programme.estimates import Estimate
from screening.programme.regrading import Regraded
from screening.programme.training_set import is_held_out, pseudonym
from screening.store.database import Store
from screening.store.files import DamagedFileError
from screening.store.tables import Photograph

FEWEST_TO_JUDGE = 30
MOST_WITH_PICTURES = 200


@dataclass(frozen=True)
class ComparedStudy:
    """`held_out` says that `screening manifest` keeps its patient out of the training rows."""

    grades: Regraded
    patient: int
    reference: ReferenceStandard | None
    held_out: bool

    @property
    def diseased(self) -> bool | None:
        return None if self.reference is None else self.reference.diseased

    @property
    def changes(self) -> bool:
        return self.grades.old.grade is not self.grades.new.grade


@dataclass(frozen=True)
class Paired:
    """How often each set of weights errs on the same patients, and how many errors the candidate adds and removes."""

    old: Estimate
    new: Estimate
    added: int
    removed: int
    difference: Estimate

    @classmethod
    def of(cls, studies: Sequence[ComparedStudy], errs: Callable[[Grade], bool]) -> "Paired":
        pairs, of = (
            Counter((errs(each.grades.old.grade), errs(each.grades.new.grade)) for each in studies),
            len(studies),
        )
        both, removed, added = pairs[True, True], pairs[True, False], pairs[False, True]
        shares = Estimate.share(both + removed, of), Estimate.share(both + added, of)
        return cls(*shares, added, removed, Estimate.paired_difference(added, removed, of))

    @property
    def verdict(self) -> str:
        low, high = self.difference.low, self.difference.high
        if low is None or high is None or self.difference.of < FEWEST_TO_JUDGE:
            return "Too few patients to tell"
        return "The candidate is worse" if low > 0 else "The candidate is better" if high < 0 else "No clear difference"


def with_references(store: Store, regraded: Collection[Regraded]) -> list[ComparedStudy]:
    """Add what is now known of each study's patient. The visits of one patient come together, oldest first."""
    by_study, studies = {each.study_id: each for each in regraded}, []
    for study, reference in diagnosed_visits(store, by_study):
        held_out = is_held_out(pseudonym(store, study))
        studies.append(ComparedStudy(by_study[study.id], study.person_id, reference, held_out))
    return studies


def paired_errors(studies: Sequence[ComparedStudy]) -> dict[str, Paired]:
    """Count each patient once: by their first visit with disease or, failing that, their last with a diagnosis."""
    visits = defaultdict(list)
    for study in studies:
        visits[study.patient].append(study)
    diseased, healthy = [], []
    for own in visits.values():
        if first := next((each for each in own if each.diseased), None):
            diseased.append(first)
        else:
            healthy += [each for each in own if each.reference][-1:]
    return {
        "Missed, of patients with disease": Paired.of(diseased, lambda grade: grade is Grade.LOW),
        "Flagged, of patients without disease": Paired.of(healthy, lambda grade: grade.flagged),
        "Ungradable, of all patients": Paired.of([own[-1] for own in visits.values()], lambda grade: not grade.graded),
    }


def page(store: Store, studies: Sequence[ComparedStudy], old: str, new: str, left_out: int) -> str:
    """`old` and `new` name the weights, and `left_out` counts the studies whose photographs could not be read."""
    changed = sorted((each for each in studies if each.changes), key=_gravest_first)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["as_risk"] = as_risk
    return environment.from_string(Path(__file__).with_name("comparison.html").read_text("utf-8")).render(
        old=old,
        new=new,
        count=len(studies),
        left_out=left_out,
        grades=READERS_GRADES,
        table=Counter((each.grades.old.grade, each.grades.new.grade) for each in studies),
        everyone=paired_errors(studies),
        held_out=paired_errors([each for each in studies if each.held_out]),
        undiagnosed=sum(each.reference is None for each in changed),
        pictured=[(each, list(_pictures(store, each.grades.study_id))) for each in changed[:MOST_WITH_PICTURES]],
        listed=changed[MOST_WITH_PICTURES:],
        notice=NOT_A_DEVICE,
    )


def _gravest_first(study: ComparedStudy) -> tuple[bool, bool, int]:
    """New misses come first, then the others whom the candidate would clear, then the largest changes of grade."""
    old, new = study.grades.old.grade, study.grades.new.grade
    cleared = new is Grade.LOW
    return not (cleared and study.diseased), not (cleared and study.diseased is None), -abs(old.rank - new.rank)


def _pictures(store: Store, study_id: int) -> Iterator[tuple[str, str]]:
    with store.read() as session:
        photographs = session.scalars(select(Photograph).filter_by(study_id=study_id).order_by(Photograph.id)).all()
    for photograph in photographs:
        if photograph.counts and photograph.close_up_file:
            with suppress(DamagedFileError):
                encoded = base64.b64encode(store.files.read(photograph.close_up_file)).decode()
                eye = f"{photograph.eye.label.capitalize()} eye" if photograph.eye else "Unknown eye"
                yield eye, f"data:image/jpeg;base64,{encoded}"

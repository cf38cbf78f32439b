"""Result objects for DICOM files, which are gathered into studies as the service would gather them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from screening.batch.assessing import Assessed
from screening.dicom.bounds import UnreadableError
from screening.dicom.files import read_dataset
from screening.dicom.header import Demographics, Header, Kind
from screening.dicom.instance import named_eye, read_instance
from screening.dicom.order_reference import reference_in
from screening.errors import ScreeningError
from screening.eye.dates import age_on, is_impossible
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Grade
from screening.patients.identity import filled_in, one_sitting
from screening.reports.build import build_reports
from screening.reports.filing import with_demographics
from screening.reports.pictures import close_up
from screening.reports.result import PhotographResult, Report, StudyResult
from screening.settings import ResultKind, Settings

KINDS = (ResultKind.SEG, ResultKind.SR, ResultKind.SUMMARY, ResultKind.PDF)


@dataclass(eq=False)
class Gathered:
    """One patient's files under one study UID. Files that share an instance UID cannot be in one report."""

    demographics: Demographics
    taken_at: datetime | None
    uids: set[str] = field(default_factory=set)
    assessed: dict[Path, PhotographResult] = field(default_factory=dict)


class Studies:
    """Gathers files into studies. It reads every header first, so it knows when a study's last photograph is done."""

    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        self._settings = settings
        self._studies: dict[Path, Gathered] = {}
        self._unfiled: dict[Path, str] = {}
        under_uid: defaultdict[str, list[Gathered]] = defaultdict(list)
        for path in paths:
            try:
                header = read_instance(path).header
            except (OSError, UnreadableError) as error:
                self._unfiled[path] = str(error)
                continue
            if header.kind is Kind.PHOTOGRAPH:
                self._studies[path] = _gather(header, under_uid[header.study_uid])

    def add(self, assessed: Assessed) -> list[tuple[Path, Report]]:
        """Add a file's result and, if that completes its study, return the study's objects.

        Each SEG comes with its photograph's path, and the other objects with the first photograph's. Raises
        ScreeningError if they cannot be built from the files' headers.
        """
        if assessed.photograph and assessed.path in self._unfiled:
            raise ScreeningError(f"It gets no DICOM results. {self._unfiled[assessed.path]}")
        if (study := self._studies.pop(assessed.path, None)) is None:
            return []
        header, found = read_dataset(assessed.path), assessed.assessment
        picture = close_up(assessed.photograph, found.nerve_head) if assessed.photograph else None
        whole = close_up(assessed.photograph, None) if assessed.photograph and found.nerve_head else None
        found = replace(found, eye=found.eye or named_eye(header))
        study.assessed[assessed.path] = PhotographResult(
            with_demographics(header, study.demographics), found, picture, whole=whole
        )
        return self._report(study) if len(study.assessed) == len(study.uids) else []

    def _report(self, gathered: Gathered) -> list[tuple[Path, Report]]:
        study, born, now = gathered.assessed, gathered.demographics.birth_date, datetime.now(UTC)
        taken_at = gathered.taken_at or now
        wrong = is_impossible(taken_at, now.replace(tzinfo=None), born) if gathered.taken_at else False
        age = age_on((now if wrong else taken_at).date(), born) if born else None
        known = Circumstances(age=age, wrong_date=taken_at.date() if wrong else None)
        verdict = grade_study([photograph.assessment for photograph in study.values()], self._settings.floors, known)
        if verdict.grade is Grade.DECLINED:
            return []
        order = reference_in(next(iter(study.values())).header)
        result = StudyResult(
            tuple(study.values()),
            verdict,
            now,
            institution=self._settings.institution,
            order=order,
            true_time=now if wrong else None,
        )
        paths: dict[str | None, Path] = {photograph.uid: path for path, photograph in study.items()}
        paths[None] = next(iter(study))
        try:
            reports = build_reports(result, KINDS, deflate=False)
        except Exception as error:
            raise ScreeningError(f"Its study's DICOM results could not be built ({type(error).__name__}).") from error
        return [(paths[report.photograph_uid], report) for report in reports]


def _gather(header: Header, studies: list[Gathered]) -> Gathered:
    """Add an instance to its patient's study among those under its study UID, or to a new one."""
    demographics, uid = Demographics.of(header), header.sop_instance_uid
    fitting = [each for each in studies if one_sitting(each.demographics, demographics) and uid not in each.uids]
    if not fitting or any(not one_sitting(each.demographics, fitting[0].demographics) for each in fitting):
        fitting = [Gathered(demographics, header.taken_at)]
        studies += fitting
    study = fitting[0]
    study.demographics = filled_in(study.demographics, demographics)
    study.uids.add(uid)
    return study

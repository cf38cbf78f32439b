"""What the demo prints and saves."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from pydicom import dcmread
from sqlalchemy import select

from screening.batch.table import printable
from screening.demo.clinic import Clinic
from screening.photographs import read_photograph
from screening.reports import measures, wording
from screening.reports.pictures import overlay
from screening.reports.series import SERIES
from screening.settings import ResultKind
from screening.store.tables import Revision, Study

KIND_OF_CLASS = {series.class_uid: kind for kind, series in SERIES.items()}
DESCRIPTIONS = {
    ResultKind.SEG: "Segmentation: the disc and cup of one photograph",
    ResultKind.SR: "Structured report: measures, outlines, grades and reasons",
    ResultKind.SUMMARY: "Secondary Capture: a summary picture for any viewer",
    ResultKind.PDF: "Encapsulated PDF: the one-page report",
}


def grades(clinic: Clinic) -> Iterator[str]:
    """Yield lines that give each study's grade, its eyes' figures and the reasons."""
    with clinic.store.read() as session:
        for study in session.scalars(select(Study).order_by(Study.id)):
            if study.revisions and (verdict := study.revisions[-1].verdict):
                yield f"Patient {printable(study.patient_id)}. {wording.headline(verdict.grade)}."
                yield from _eyes(study.revisions[-1])
                yield from (f"  - {reason}" for reason in verdict.reasons)


def _eyes(revision: Revision) -> Iterator[str]:
    for eye in revision.verdict.eyes if revision.verdict else ():
        figures = {} if eye.index is None else measures.figures(revision.findings[eye.index].assessment)
        line = f"  {eye.label:12}{wording.eye_grade(eye):14}"
        if figures:
            line += f"vertical CDR {figures[measures.VERTICAL_CDR]}   risk {figures[measures.RISK].lower()}"
        yield line.rstrip()


def save_objects(clinic: Clinic, folder: Path) -> Iterator[tuple[Path, str]]:
    """Write what the PACS holds. Gives each file with what it is."""
    seen = Counter[ResultKind]()
    objects = [(dcmread(BytesIO(content)), content) for content in clinic.pacs.files]
    for dataset, content in sorted(objects, key=lambda each: str(each[0].PatientID)):
        patient = printable(str(dataset.PatientID))
        kind = KIND_OF_CLASS[dataset.SOPClassUID]
        seen[kind] += 1
        yield _write(folder / f"{kind}-{seen[kind]}.dcm", content), f"{patient}  {DESCRIPTIONS[kind]}"
        if kind is ResultKind.PDF:
            report = _write(folder / f"report-{seen[kind]}.pdf", dataset.EncapsulatedDocument)
            yield report, f"{patient}  That report, unwrapped"


def save_overlays(clinic: Clinic, folder: Path) -> Iterator[tuple[Path, str]]:
    store = clinic.store
    with store.read() as session:
        photographs = [each for study in session.scalars(select(Study)) for each in study.photographs]
        found = [(each, each.study.patient_id, each.finding.assessment) for each in photographs if each.finding]
    for photograph, patient, assessment in found:
        if assessment.nerve_head:
            picture = overlay(
                read_photograph(store.files.read(str(photograph.file)), reduce=False), assessment.nerve_head
            )
            subject = f"the {assessment.eye.label} eye" if assessment.eye else "the photograph"
            yield (
                _write(folder / f"overlay-{photograph.id}.jpg", picture),
                f"{printable(patient)}  The outlines on {subject}",
            )


def _write(path: Path, content: bytes) -> Path:
    path.write_bytes(content)
    return path

"""Results to report on, and the programs that check what is made from them."""

import subprocess
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread, uid

from screening.dicom.files import read_dataset
from screening.eye.study import grade_study
from screening.eye.terms import Floors
from tests.support.assessments import assessment
from tests.support.dicom import encode, two_eyes
from tests.support.programs import require_program

NOW = datetime(2026, 3, 10, 9, 45, tzinfo=UTC)


def photograph_result(dataset, grade="low", **options):
    from screening.photographs import read_photograph
    from screening.reports.pictures import close_up
    from screening.reports.result import PhotographResult

    data = encode(dataset)
    photograph = read_photograph(data)
    size = photograph.width, photograph.height
    found = assessment(grade, photograph.eye, size=size, spacing=photograph.spacing, **options)
    return PhotographResult(
        read_dataset(data), found, close_up(photograph, found.nerve_head), whole=close_up(photograph, None)
    )


def result_of(photographs, **fields):
    from screening.reports.result import StudyResult

    verdict = grade_study([photograph.assessment for photograph in photographs], Floors())
    return StudyResult(**{"photographs": tuple(photographs), "verdict": verdict, "created_at": NOW} | fields)


def study_result(grades=("high", "low"), side=480, **attributes):
    """A study of the sample's right and left eye, with those grades and DICOM attributes."""
    return result_of([photograph_result(*pair) for pair in zip(two_eyes(side, **attributes), grades, strict=False)])


def conformance_errors(content):
    """The errors that dciodvfy finds in a DICOM file's bytes. It cannot read a deflated one, so that is inflated."""
    program = require_program("dciodvfy", "dicom3tools")
    dataset = dcmread(BytesIO(content))
    if dataset.file_meta.TransferSyntaxUID.is_deflated:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        content = encode(dataset)
    with TemporaryDirectory() as folder:
        (path := Path(folder, "object.dcm")).write_bytes(content)
        checked = subprocess.run([program, path], capture_output=True, text=True, errors="replace", check=False)
    errors = [line for line in checked.stderr.splitlines() if "Error" in line or "Abort" in line]
    return errors or ([] if checked.returncode == 0 else [checked.stderr])


def content_items(container, code_value):
    """Every item of an SR, at any depth, whose concept has that code value."""
    found = []
    for item in container.get("ContentSequence", []):
        if any(name.CodeValue == code_value for name in item.get("ConceptNameCodeSequence", [])):
            found.append(item)
        found += content_items(item, code_value)
    return found


def vertical_cdrs(report):
    """An SR's vertical cup-to-disc ratios, the right eye's first."""
    return [float(item.MeasuredValueSequence[0].NumericValue) for item in content_items(report, "131257")]


def pdf_text(content):
    command = [require_program("pdftotext", "poppler-utils"), "-layout", "-", "-"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()

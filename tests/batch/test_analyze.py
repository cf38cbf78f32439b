import csv
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from pydicom import dcmread

import screening
from screening.batch.assessing import in_order
from screening.batch.outputs import unique_stems
from screening.batch.records import COLUMNS
from screening.cli import main
from screening.errors import UnavailableError
from screening.eye.terms import LOW_CAVEAT, NOT_A_DEVICE, Spacing
from screening.settings import Settings
from screening.settings.values import CalibratedCamera
from tests.support.assessments import assessment
from tests.support.dicom import as_jpeg, encode, photograph, picture_bytes, sample_pixels, two_eyes
from tests.support.reports import conformance_errors, vertical_cdrs

GUIDE = (Path(__file__).parents[2] / "docs/analyzing.md").read_text()
JPEG = picture_bytes(sample_pixels(400))
BLURRED, FAILS, TRITON_AWAY = (picture_bytes(sample_pixels(side)) for side in (401, 402, 403))


class Analyzer:
    """Stands in for the networks. A picture's width chooses what happens."""

    def __init__(self, settings):
        self.model_version = settings.network

    def assess(self, photograph):
        if fault := {402: ZeroDivisionError(), 403: UnavailableError("Triton is away.")}.get(photograph.width):
            raise fault
        grade = "ungradable" if photograph.width == 401 else "high" if photograph.eye == "R" else "low"
        return assessment(grade, photograph.eye or "L", size=(photograph.width, photograph.height))


@pytest.fixture(autouse=True)
def workplace(monkeypatch, tmp_path):
    monkeypatch.setattr("screening.analysis.analyzer.Analyzer", Analyzer)
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *arguments], catch_exceptions=False)


def lines_of(*arguments):
    return [json.loads(line) for line in analyze("--json", *arguments).stdout.splitlines()]


def sheet():
    with Path("out/measures.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_line_has_the_promised_keys_and_one_bad_file_stops_nothing():
    write({"a.jpg": JPEG[:3000], "b.jpg": FAILS, "c.jpg": BLURRED, "d.jpg": JPEG, "notes.txt": b"notes"})
    lines = lines_of("a.jpg", "b.jpg", "c.jpg", "d.jpg", "notes.txt")
    keys = "file", "grade", "eye", "vertical_cdr", "glaucoma_probability"
    assert [tuple(line[key] for key in keys) for line in lines] == [
        ("a.jpg", "declined", None, None, None),
        ("b.jpg", "declined", None, None, None),
        ("c.jpg", "ungradable", "L", None, None),
        ("d.jpg", "low", "L", 0.38, 0.02),
        ("notes.txt", "declined", None, None, None),
    ]
    assert all(line["reasons"][0].endswith(".") for line in lines)
    assert LOW_CAVEAT in lines[3]["reasons"]


def test_the_table_carries_the_caveats():
    write({"eye\x1b[2J.jpg": JPEG})
    result = analyze(".")
    assert re.search(r"eye\?\[2J.jpg +L +low +0.38 +2% +No glaucomatous", result.stdout)
    assert "assumes that 10% of screened eyes have glaucoma" in result.stdout
    assert result.stdout.endswith(f"{LOW_CAVEAT}\n{NOT_A_DEVICE}\n")
    assert result.stderr == "1 file: 1 low.\n"


def test_the_spreadsheet_gives_researchers_sizes_in_pixels_and_the_quality():
    write({"a.jpg": JPEG, "b.jpg": BLURRED})
    first, _ = lines_of(".", "--out", "out")
    graded, blurred = sheet()
    sizes = [f"{part}_{axis}_px" for part in ("disc", "cup") for axis in ("height", "width")]
    scale = first["width"] / 1411
    expected = [210 * scale, 190 * scale, 0.38 * 210 * scale, 0.38 * 190 * scale]
    assert [float(graded[each]) for each in sizes] == pytest.approx(expected, abs=0.1)
    assert (graded["prevalence"], "expected_error" in graded) == ("0.1", True)
    assert [blurred[each] for each in sizes] == [""] * 4


def test_a_folder_is_searched_for_photographs_and_the_rest_left_alone():
    dicom = encode(as_jpeg(sample_pixels(400)))
    wanted = {
        "in/B/IM0001": dicom,
        "in/a b/Œil gauche.JPG": JPEG,
        "in/c.TIFF": picture_bytes(sample_pixels(400), "TIFF"),
    }
    strays = ["in/.DS_Store", "in/._c.jpg", "in/__MACOSX/c.jpg", "in/Thumbs.db", "in/list.csv", "in/c.mask.png"]
    write(wanted | dict.fromkeys(strays, b"stray") | {"in/DICOMDIR": dicom})
    os.mkfifo("in/pipe.jpg")
    Path("in/B/loop").symlink_to("..")
    assert [line["file"] for line in lines_of("in", "in/c.TIFF")] == list(wanted)
    assert "4 other files left alone" in analyze("in").stderr


def test_a_file_that_cannot_be_opened_is_listed():
    Path("gone.jpg").symlink_to("nowhere")
    assert lines_of(".")[0]["reasons"] == ["The file cannot be opened: No such file or directory."]


def test_out_gets_the_lines_a_sheet_and_a_mask_and_overlay_of_each_graded_photograph():
    write({"in/wide.png": picture_bytes(np.zeros((900, 2101, 3), np.uint8), "PNG"), "in/blurred.jpg": BLURRED})
    printed = analyze("in", "--json", "--out", "out").stdout
    assert Path("out/results.jsonl").read_text() == printed
    assert sorted(os.listdir("out")) == ["measures.csv", "results.jsonl", "wide.mask.png", "wide.overlay.jpg"]  # noqa: PTH208
    with Image.open("out/wide.mask.png") as picture:
        mask = np.array(picture)
    assert (mask.shape, set(np.unique(mask))) == ((900, 2101), {0, 128, 255})
    assert (mask == 255).any(axis=1).sum() / mask.any(axis=1).sum() == pytest.approx(0.38, abs=0.01)
    blurred, wide = sheet()
    assert (blurred["grade"], blurred["vertical_cdr"]) == ("ungradable", "")
    assert (wide["file"], wide["vertical_cdr"], wide["vertical_cdr_high"]) == ("in/wide.png", "0.38", "0.44")


def test_inputs_with_one_stem_never_overwrite_each_other():
    write({"in/1/a.jpg": JPEG, "in/2/A.JPG": JPEG, "in/2/a-2.jpg": JPEG, "in/2/a.png": JPEG})
    masks = [line["mask"] for line in lines_of("in", "--out", "out")]
    assert masks == ["a.mask.png", "A-3.mask.png", "a-2.mask.png", "a-4.mask.png"]
    assert all(Path("out", mask).exists() for mask in masks)
    names = ["1.2.3", "1.2.4", "é.jpg", "e\u0301.jpg", "é" * 120 + "1.jpg", "é" * 120 + "2.jpg"]
    assert unique_stems([*map(Path, names)]) == ["1.2.3", "1.2.4", "é", "e\u0301-2", "é" * 100, "é" * 100 + "-2"]


def test_a_second_run_leaves_no_stale_mask_and_does_not_grade_its_own_output():
    write({"a.jpg": JPEG, "b.dcm": encode(as_jpeg(sample_pixels(400)))})
    analyze(".", "--out", "out")
    write({"a.jpg": BLURRED})
    assert [line["file"] for line in lines_of(".", "--out", "out")] == ["a.jpg", "b.dcm"]
    assert not list(Path("out").glob("a.*"))


def test_any_name_survives_and_none_becomes_a_formula():
    names = ["=SUM(A1).jpg", 'comma, "quote".jpg', os.fsdecode(b"latin-\xe9.jpg"), "眼底.jpg"]
    write(dict.fromkeys(names, JPEG))
    assert [line["file"] for line in lines_of(".", "--out", "out")] == names
    assert [row["file"] for row in sheet()] == ["./=SUM(A1).jpg", names[1], "latin-\\udce9.jpg", names[3]]
    assert analyze(".").exit_code == 0


def test_dicom_files_get_their_studys_result_objects():
    right, left = two_eyes(400)
    angiogram = photograph(sample_pixels(64), ImageType=["ORIGINAL", "PRIMARY", "", "FA"])
    write(
        {"in/1.dcm": encode(right), "in/2.dcm": encode(angiogram), "in/3.dcm": encode(left), "in/4.dcm": encode(left)}
    )
    analyze("in", "--out", "out")
    objects = {path.name.removesuffix(".dcm"): path for path in Path("out").glob("*.dcm")}
    assert objects.keys() == {"3.seg", *(f"{stem}.{kind}" for stem in "14" for kind in ("seg", "sr", "summary", "pdf"))}
    assert vertical_cdrs(dcmread(objects["1.sr"])) == pytest.approx([0.82, 0.38], abs=0.005)
    assert dcmread(objects["3.seg"]).SourceImageSequence[0].ReferencedSOPInstanceUID == left.SOPInstanceUID
    assert not [error for path in objects.values() for error in conformance_errors(path.read_bytes())]


def test_two_people_under_one_study_uid_and_id_get_a_report_each():
    ann, ben = {"PatientName": "Able^Ann", "PatientSex": "F"}, {"PatientName": "Baker^Ben", "PatientSex": "M"}
    (right, _), (_, left) = (two_eyes(400, StudyInstanceUID="1.2", **demographics) for demographics in (ann, ben))
    write({"in/1.dcm": encode(right), "in/2.dcm": encode(left)})
    analyze("in", "--out", "out")
    reports = [dcmread(f"out/{stem}.sr.dcm") for stem in "12"]
    assert [(each.PatientName, len(vertical_cdrs(each))) for each in reports] == [("Able^Ann", 1), ("Baker^Ben", 1)]


def test_a_calibrated_camera_gives_its_scale(monkeypatch):
    spacings, assess = [], Analyzer.assess
    monkeypatch.setattr(Analyzer, "assess", lambda self, each: spacings.append(each.spacing) or assess(self, each))
    write({"a.dcm": encode(as_jpeg(sample_pixels(400), Manufacturer="Acme", ManufacturerModelName="", StationName=""))})
    list(
        screening.analyze(
            "a.dcm",
            settings=Settings(
                calibrated_cameras=(CalibratedCamera(name="Acme", width=400, millimetres_per_pixel=0.03),)
            ),
        )
    )
    assert spacings == [Spacing(0.03, 0.03, calibrated=True)]


def test_a_header_that_makes_no_objects_is_named_and_stops_nothing():
    write({"a.dcm": encode(as_jpeg(sample_pixels(400), StudyInstanceUID=None)), "b.jpg": JPEG})
    result = analyze(".", "--out", "out")
    assert "a.dcm: It gets no DICOM results. The Study Instance UID is missing" in result.stderr
    assert [row["grade"] for row in sheet()] == ["low", "low"]


def test_a_network_can_be_chosen_and_outlines_asked_for():
    write({"a.jpg": JPEG, "b.jpg": b""})
    assert lines_of(".", "--network", "mapnet")[1]["model_version"] == "mapnet"
    line = lines_of("a.jpg", "--outlines")[0]
    assert len(line["measures"]["profile"]["rim"]) == 360
    assert np.mean(line["outlines"]["disc"]["points"], axis=0) == pytest.approx([61, 184], abs=1)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["good.jpg", "bad.jpg"], 0, "1 low, 1 declined"),
        (["bad.jpg"], 1, "1 declined"),
        (["absent.jpg"], 2, "does not exist"),
        (["other"], 1, "WebP or BMP file was found. 1 other file left alone (.gif)"),
        (["away.jpg"], 1, "Triton is away"),
        (["good.jpg", "--out", "bad.jpg/out"], 1, "Not a directory"),
    ],
)
def test_the_exit_code_means_something(arguments, code, said):
    write({"good.jpg": JPEG, "bad.jpg": b"text", "away.jpg": TRITON_AWAY, "other/a.gif": b"GIF89a"})
    result = analyze(*arguments)
    assert result.exit_code == code
    assert said in result.stderr


def test_work_comes_back_in_order_and_runs_only_a_little_ahead():
    taken = []
    results = in_order(lambda number: -number, (taken.append(number) or number for number in range(500)), jobs=4)
    assert (next(results), len(taken)) == (0, 9)
    assert list(results) == list(range(-1, -500, -1))


def test_the_guides_python_runs(capsys):
    write({"photographs/a.jpg": JPEG, "photographs/b.jpg": b""})
    names = {}
    for block in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL):
        exec(block, names)
    assert capsys.readouterr().out.splitlines()[:2] == ["a.jpg low 0.38", "b.jpg declined The file is empty."]
    assert [list(row) for row in names["rows"]] == [list(COLUMNS)] * 2


def test_the_guide_names_every_key():
    write({"a.jpg": JPEG})
    assert [key for key in lines_of("a.jpg", "--outlines", "--out", "out")[0] if f"`{key}`" not in GUIDE] == []

import pytest
from openpyxl import Workbook

from screening.errors import ScreeningError
from screening.eye.terms import Eye
from screening.training.manifest import Row, read_manifest, read_manifests


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("in/é 1.jpg", "a.png", "b.png"):
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path).rows

    return read


@pytest.mark.parametrize(
    "text",
    [
        "image,masks,glaucoma,eye,split\nin/é 1.jpg,a.png;b.png,1,L,val\n",
        "image,masks,glaucoma,eye,split\nin/e\u0301 1.jpg,a.png;b.png,1,L,val\n",
        '\ufeffImage;Masks;Glaucoma;Eye;Split\r\nin\\é 1.jpg;"a.png;b.png";1,0;l;VAL\r\n;;;;\r\n',
        "Our clinic\n\nsplit\timage \tmasks\tglaucoma\teye\tnote\nval\tin/é 1.jpg\ta.png; b.png\tTRUE\tOS\n",
        'image,masks,glaucoma,eye,split,\r"in/é 1.jpg", "a.png;b.png", 1.0, Left, val,\r',
    ],
)
def test_a_manifest_reads_the_same_however_a_spreadsheet_saved_it(read, text, tmp_path):
    masks = (tmp_path / "a.png", tmp_path / "b.png")
    assert read(text) == (Row(tmp_path / "in/é 1.jpg", masks, True, True, Eye.LEFT, "", "val"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,glaucoma\na.png,maybe\n", "line 2 has 'maybe' under glaucoma"),
        ("image\na.png\nc.png\n", "line 3 names 'c.png'"),
        ("image;masks\na.png;a.png;b.png\n", "line 2 has more cells"),
        ("image,eye,eye\na.png,L,R\n", "two columns are headed 'eye'"),
        ("file\na.png\n", "column headed 'image'"),
        ("", "lists no photographs"),
    ],
)
def test_a_faulty_manifest_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(ScreeningError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("heading", "model", "people"),
    [("outlined_by", "model", "reader"), ("Outlined By", "Model", ""), ("masks_from", "model-labelled", "given")],
)
def test_model_labelled_masks_are_known_under_any_spelling_and_as_release_0_2_wrote_them(read, heading, model, people):
    rows = read(f"image,masks,{heading}\na.png,b.png,{model}\na.png,b.png,{people}\n")
    assert [row.has_experts_masks for row in rows] == [False, True]


def test_another_encoding_is_named_with_its_cure(read):
    with pytest.raises(ScreeningError, match="CSV UTF-8"):
        read("image\nin/é 1.jpg\n", "cp1252")


def test_manifests_with_one_name_stay_apart_and_an_empty_split_is_refused(labelled_set):
    assert len({manifest.name for manifest in read_manifests([labelled_set] * 2)}) == 2
    with pytest.raises(ScreeningError, match="no row whose split is 'test'"):
        read_manifests([labelled_set], "test")


def test_a_workbook_reads_like_a_csv_file_from_whichever_sheet_has_the_header(read, tmp_path):
    book = Workbook()
    book.active.append(["Notes on our audit"])
    sheet = book.create_sheet()
    for row in (["Audit"], [], ["Image", "glaucoma", "patient", "eye"], ["a.png", True, 17.0], ["b.png", 0, 18, "OD"]):
        sheet.append(row)
    book.save(tmp_path / "manifest.xlsx")
    assert read_manifest(tmp_path).rows == read("image,glaucoma,patient,eye\na.png,1,17,\nb.png,0,18,R\n")


@pytest.mark.parametrize(("start", "message"), [(b"PK\x03\x04", "damaged"), (b"\xd0\xcf\x11\xe0", "as .xlsx")])
def test_a_workbook_that_cannot_be_read_is_named(tmp_path, start, message):
    (tmp_path / "a.xlsx").write_bytes(start + bytes(100))
    with pytest.raises(ScreeningError, match=message):
        read_manifest(tmp_path / "a.xlsx")

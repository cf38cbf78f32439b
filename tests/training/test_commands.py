import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from safetensors.numpy import load_file

from screening.cli import main
from screening.models.weights import model_version
from screening.training import fitting
from screening.training.manifest import read_manifest
from tests.support.discs import write_set


def run(*arguments, code=0, **environment):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_an_interrupted_run_resumes_to_the_same_weights(labelled_set, tmp_path, monkeypatch):
    train = ("train", labelled_set, "--network", "red-rcnn", "--random", "--steps", 4, "--batch", 2, "--out")
    monkeypatch.setattr(fitting, "CHECKPOINT_EVERY", 2)
    run(*train, tmp_path / "straight")
    loss, steps = fitting.loss, []

    def interrupted_once(network, batch, progress):
        steps.append(progress * 4)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return loss(network, batch, progress)

    monkeypatch.setattr(fitting, "loss", interrupted_once)
    run(*train, tmp_path / "resumed", code=1)
    run(*train, tmp_path / "resumed")
    assert steps == [0, 1, 2, 3, 2, 3]
    straight, resumed = (load_file(tmp_path / name / "red-rcnn.safetensors") for name in ("straight", "resumed"))
    assert all(np.array_equal(straight[key], resumed[key]) for key in straight)
    assert "other options" in run(*train, tmp_path / "resumed", "--seed", 1, code=1).output


def test_a_finished_run_is_not_taken_for_one_on_corrected_labels(tmp_path):
    manifest = write_set(tmp_path / "set", 2)
    train = ("train", manifest, "--network", "locator", "--fine-tune", "--steps", 1, "--batch", 2, "--out", tmp_path)
    manifest.write_text("image,masks,eye\n0.jpg,0.png,L\n1.jpg,1.png,L\n")
    assert "screening calibrate" in run(*train).output
    manifest.write_text("image,masks,eye\n0.jpg,0.png,L\n1.jpg,1.png,R\n")
    assert "other options or rows" in run(*train, code=1).output


def test_fine_tuned_and_calibrated_weights_are_used_and_have_their_own_version(labelled_set, tmp_path):
    run("train", labelled_set, "--fine-tune", "--steps", 2, "--batch", 2, "--rate", 1e-6, "--out", tmp_path / "own")
    held_out = write_set(tmp_path / "held out", 52, "val")
    assert "fitted on 52 outlined" in run("calibrate", held_out, "--out", tmp_path / "own").output
    result = run("evaluate", labelled_set, "--json", SCREENING_WEIGHTS=str(tmp_path / "own"))
    assert json.loads(result.stdout)["model_version"] == model_version(tmp_path / "own") != model_version(None)


def test_a_set_that_a_classifier_left_out_is_calibrated_on_whole(labelled_set, tmp_path):
    other = write_set(tmp_path / "other", 44)
    assert "needs 20" in run("calibrate", other, "--out", tmp_path / "own", code=1).output
    train = ("train", labelled_set, other, "--network", "classifier", "--fine-tune", "--steps", 1, "--batch", 2)
    assert ", other." in run(*train, "--leave-out", "typo", "--out", tmp_path / "own", code=2).output
    run(*train, "--leave-out", "other", "--out", tmp_path / "own")
    assert "other, left out: 44 photographs, AUC" in run("calibrate", other, "--out", tmp_path / "own").output


def test_evaluation_counts_what_was_not_graded_against_us(tmp_path):
    manifest = write_set(tmp_path / "<clinic>", 4, "val")
    (manifest.parent / "3.jpg").write_bytes(b"not a picture")
    result = run("evaluate", manifest, "--out", tmp_path / "out")
    figures = json.loads((tmp_path / "out/evaluation.json").read_text())["sets"]["<clinic>"]["figures"]
    assert figures["not_graded"]["value"] == 0.25
    assert figures["eye_right"]["value"] == 0.75
    assert 0.65 < figures["disc_dice"]["value"] <= 0.75
    assert "Disc Dice" in result.stdout
    page = (tmp_path / "out/evaluation.html").read_text()
    assert all(text in page for text in ("&lt;clinic&gt;", "ROC curves", "Bland-Altman plot", "3.jpg", "By threshold"))
    with (tmp_path / "out/photographs.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["glaucoma"], row["grade"] == "declined") for row in rows[1:]] == [("0", 0), ("1", 0), ("1", 1)]
    assert float(rows[0]["disc_dice"]) > 0.85


def test_evaluation_by_a_column_and_never_against_model_labelled_masks(tmp_path):
    manifest = write_set(tmp_path / "set", 3)
    rows = "0.jpg,0.png,1,reader,<North>", "1.jpg,1.png,0,model,South", "2.jpg,2.png,0,model,south"
    manifest.write_text("\n".join(["image,masks,glaucoma,outlined_by,Clinic", *rows]))
    result = run("evaluate", manifest, "--by", "clinic", "--out", tmp_path / "out")
    groups = json.loads((tmp_path / "out/evaluation.json").read_text())["sets"]["set"]["groups"]
    found = {name: (one["photographs"], "disc_dice" in one["figures"]) for name, one in groups.items()}
    assert found == {"<North>": (1, True), "South": (2, False)}
    assert all(text in result.stdout for text in ("set, by clinic", "no Dice or CDR error: 2"))
    assert "&lt;North&gt;" in (tmp_path / "out/evaluation.html").read_text()
    assert "no column headed 'sex'" in run("evaluate", manifest, "--by", "sex", code=1).output
    run("label", manifest, "--out", tmp_path / "labelled")
    assert [row.model_labelled for row in read_manifest(tmp_path / "labelled").rows] == [False, True, True]


@pytest.mark.parametrize("command", ["evaluate", "calibrate"])
def test_a_manifest_with_nothing_to_compare_is_an_error_that_names_its_columns(command, tmp_path):
    manifest = write_set(tmp_path, 1)
    manifest.write_text("image,Diagnosis\n0.jpg,1\n")
    assert "columns are: image, Diagnosis" in run(command, manifest, "--out", tmp_path / "out", code=1).output


def test_the_inspector_trains_on_judged_photographs_and_its_weights_serve(tmp_path):
    manifest = write_set(tmp_path / "set", 3)
    Image.new("RGB", (400, 400), (160, 70, 30)).save(manifest.parent / "fog.png")
    manifest.write_text("image,masks,quality\n0.jpg,0.png,\n1.jpg,1.png,readable\nfog.png,,unreadable\n")
    run("label", manifest, "--out", tmp_path / "labelled")
    assert [row.quality for row in read_manifest(tmp_path / "labelled").rows] == [None, "readable", "unreadable"]
    train = ("--network", "inspector", "--fine-tune", "--steps", 1, "--batch", 32, "--rate", 1e-6)
    run("train", tmp_path / "labelled", *train, "--out", tmp_path / "own")
    result = run("evaluate", manifest, "--json", SCREENING_WEIGHTS=str(tmp_path / "own"))
    assert json.loads(result.stdout)["sets"]["set"]["figures"]["not_graded"]["value"] == pytest.approx(1 / 3, abs=1e-3)


def test_the_surveyor_trains_on_photographs_without_masks_and_its_weights_serve(tmp_path):
    manifest = write_set(tmp_path / "set", 2)
    manifest.write_text("image,myopia\n0.jpg,pathological\n1.jpg,none\n")
    train = ("--network", "surveyor", "--fine-tune", "--steps", 1, "--batch", 48, "--rate", 1e-6)
    run("train", manifest, *train, "--out", tmp_path / "own")
    result = run("analyze", manifest.parent / "0.jpg", "--json", SCREENING_WEIGHTS=str(tmp_path / "own"))
    assert json.loads(result.stdout)["model_version"] == model_version(tmp_path / "own") != model_version(None)


def test_an_outlining_network_learns_to_ignore_blue(labelled_set, tmp_path):
    import torch

    from screening.models.building import load

    run("train", labelled_set, "--network", "mapnet", "--random", "--steps", 2, "--batch", 2, "--out", tmp_path)
    network = load("mapnet", tmp_path / "mapnet.safetensors")
    picture = torch.randint(20, 255, (1, 160, 160, 3), dtype=torch.uint8)
    assert torch.equal(network(picture), network(picture * torch.tensor([1, 1, 0], dtype=torch.uint8)))


def test_labelling_marks_its_masks_and_leaves_out_what_has_no_disc(tmp_path):
    folder = write_set(tmp_path / "set", 2).parent
    Image.new("RGB", (400, 400), (160, 70, 30)).save(folder / "blank.png")
    (folder / "manifest.csv").write_text("image,masks,visit,Age band\n0.jpg,,2,old\n1.jpg,1.png,3\nblank.png,\n")
    run("label", folder, "--out", tmp_path / "out")
    rows = read_manifest(tmp_path / "out").rows
    assert [row.image.name for row in rows] == ["0.jpg", "1.jpg"]
    kept = [[row.cells[column] for column in ("outlined_by", "visit", "age_band")] for row in rows]
    assert kept == [["model", "2", "old"], ["", "3", ""]]
    ours, drawn = (np.asarray(Image.open(path)) > 0 for path in (rows[0].masks[0], folder / "0.png"))
    assert (ours & drawn).sum() / (ours | drawn).sum() > 0.75


@pytest.mark.parametrize(
    ("mask", "message"), [(np.full((9, 9), 128), "not the size"), (7 * np.eye(470)[::-1], "128 for rim")]
)
def test_a_mask_in_another_form_is_named(tmp_path, mask, message):
    manifest = write_set(tmp_path, 1)
    Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "0.png")
    assert message in run("evaluate", manifest, code=1).output

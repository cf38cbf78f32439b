"""The embedded runner: torch's outputs without torch, from one copy of the weights, and with nothing sent anywhere."""

import gzip
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from screening.errors import ScreeningError
from screening.models import presets
from screening.models.embedded import EmbeddedRunner
from screening.models.weights import SHIPPED, graph_name, weights_file
from screening.photographs import read_photograph
from screening.photographs.window import Window
from screening.samples import LEFT_EYE
from tests.support.orthanc import in_namespace
from tests.support.programs import require_program

WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "onnx"]))
from screening.cli import main
main()
"""
FIRST_RELEASE = {
    "locator": (
        '{"encoder":"resnet18.a1_in1k","stages":[2,3],"pixels":224,"whole_photograph":true,"width":64,'
        '"anchors":[[18,26,38],[56,90,144]],"ratios":[1.0],"proposals":8,"box_width":128,"mask_width":16,'
        '"mask_pixels":28,"skip":null,"threshold":0.5}'
    ),
    "mapnet": (
        '{"encoder":"densenet121.ra_in1k","stages":[1,2,3],"pixels":160,"whole_photograph":false,"width":48,'
        '"pool_width":16,"pools":[2,4,8],"shared":true,"transposed":false,"top_down":true}'
    ),
    "red-rcnn": (
        '{"encoder":"resnet18.a1_in1k","stages":[1,2,3],"pixels":192,"whole_photograph":false,"width":48,'
        '"anchors":[[28],[56],[96]],"ratios":[1.0],"proposals":6,"box_width":128,"mask_width":48,"mask_pixels":56,'
        '"skip":"T3","threshold":0.5}'
    ),
    "classifier": (
        '{"encoder":"efficientnet_b0.ra_in1k","stages":[-1],"pixels":160,"whole_photograph":false,'
        '"second":"convnext_atto.d2_in1k"}'
    ),
}
SECOND_RELEASE = (
    '{"encoder":"convnext_atto.d2_in1k","stages":[-1],"pixels":160,"whole_photograph":false,'
    '"second":"mobilenetv3_large_100.ra_in1k","mirrored":false}'
)


def runner_of(name, weights=None):
    return EmbeddedRunner(weights, [name])


def picture_for(sizes, shift=0):
    pixels = read_photograph(LEFT_EYE).pixels
    side = len(pixels)
    window = Window(shift, 0, side) if sizes.whole_photograph else Window(0.01 * side + shift, 0.32 * side, 0.3 * side)
    return window.cut(pixels, sizes.pixels)


def assert_agree(runner, name, network):
    import torch

    picture = picture_for(network.sizes)
    with torch.no_grad():
        wanted = network.eval()(torch.from_numpy(picture)[None])
    (found,) = runner([(name, picture)])
    for ours, theirs in zip(found, wanted if isinstance(wanted, tuple) else [wanted], strict=True):
        assert np.abs(ours).max() > 0.01
        np.testing.assert_allclose(ours, theirs[0], atol=0.005)


@pytest.mark.parametrize("name", presets.NAMES)
def test_a_shipped_graph_gives_torchs_outputs(name):
    """If this fails after a change to a network, run `screening convert screening/models/shipped`."""
    from screening.models.building import load

    assert_agree(runner_of(name), name, load(name, weights_file(None, name)))


@pytest.mark.parametrize(("name", "sizes"), FIRST_RELEASE.items(), ids=FIRST_RELEASE)
def test_a_network_that_was_fine_tuned_with_the_first_release_still_serves(name, sizes, tmp_path):
    import msgspec
    import torch
    from safetensors.torch import save_file

    from screening.models.building import build, load

    torch.manual_seed(0)
    network = build(name, msgspec.json.decode(sizes, type=presets.SIZES_OF[name]))
    if name == "red-rcnn":  # It gives no masks unless it is sure of its boxes.
        network.box_head[1].cls_score.bias.data += 2
    save_file(network.half().state_dict(), path := tmp_path / f"{name}.safetensors", {"sizes": sizes})
    assert_agree(runner_of(name, tmp_path), name, load(name, path))


def test_a_classifier_that_was_fine_tuned_with_the_second_release_still_serves(tmp_path):
    """Its sizes name `mirrored`, which no release ever set and which is gone."""
    import msgspec
    import torch
    from safetensors.torch import save_file

    from screening.models.building import build, load

    torch.manual_seed(0)
    network = build("classifier", msgspec.json.decode(SECOND_RELEASE, type=presets.ClassifierSizes))
    save_file(network.half().state_dict(), path := tmp_path / "classifier.safetensors", {"sizes": SECOND_RELEASE})
    assert_agree(runner_of("classifier", tmp_path), "classifier", load("classifier", path))


def test_an_inspector_of_the_second_release_keeps_its_answers_for_the_disc(tmp_path):
    """It had six outputs, and a graph for them beside it."""
    from safetensors import safe_open
    from safetensors.numpy import load_file, save_file

    from screening.models.building import load

    tensors = load_file(shipped := weights_file(None, "inspector"))
    tensors |= {key: np.concatenate([tensors[key][:3], -tensors[key][:3]]) for key in ("head.2.weight", "head.2.bias")}
    with safe_open(shipped, "numpy") as file:
        save_file(tensors, path := tmp_path / "inspector.safetensors", file.metadata())
    (tmp_path / graph_name(path, "inspector")).write_bytes(gzip.compress(b"a graph with six outputs"))
    assert_agree(runner_of("inspector", tmp_path), "inspector", load("inspector", shipped))
    assert_agree(runner_of("inspector"), "inspector", load("inspector", path))


def test_fine_tuned_weights_need_no_graph_of_their_own(tmp_path):
    from screening.models.building import load, store

    network = load("locator", weights_file(None, "locator"))
    for parameter in network.parameters():
        parameter.data *= 1.02
    store(network, path := tmp_path / "locator.safetensors")
    assert_agree(runner_of("locator", tmp_path), "locator", load("locator", path))


def test_weights_of_other_sizes_name_the_command_that_makes_them_run(tmp_path):
    from click.testing import CliRunner

    from screening.cli import main
    from screening.models.building import build, load, store

    store(build("locator", replace(presets.SHIPPED["locator"], width=16)), path := tmp_path / "locator.safetensors")
    with pytest.raises(ScreeningError, match=f"screening convert {tmp_path}"):
        runner_of("locator", tmp_path)
    assert CliRunner().invoke(main, ["convert", str(tmp_path)]).exit_code == 0
    assert len(list(tmp_path.iterdir())) == 2
    assert_agree(runner_of("locator", tmp_path), "locator", load("locator", path))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:900] + data[901:]])
def test_a_damaged_graph_is_refused(tmp_path, damage):
    from screening.models.building import build, store

    store(build("locator", replace(presets.SHIPPED["locator"], width=16)), weights := tmp_path / "locator.safetensors")
    graph, sound = graph_name(weights, "locator"), SHIPPED / graph_name(weights_file(None, "locator"), "locator")
    (tmp_path / graph).write_bytes(damage(sound.read_bytes()))
    with pytest.raises(ScreeningError, match=f"{graph} is damaged"):
        runner_of("locator", tmp_path)


def test_threads_get_their_own_outputs():
    runner = runner_of("locator")
    rounds = [[("locator", picture_for(presets.SHIPPED["locator"], shift))] for shift in range(0, 60, 10)]
    alone = [runner(each)[0][1].tolist() for each in rounds]
    with ThreadPoolExecutor(6) as pool:
        assert [outputs[0][1].tolist() for outputs in pool.map(runner, rounds)] == alone
    assert len({tuple(box) for box in alone}) == len(rounds)


def test_analysis_needs_no_torch_opens_no_socket_and_leaves_no_file(tmp_path):
    (home := tmp_path / "home").mkdir()
    trace = [require_program("strace"), "-f", "--seccomp-bpf", "-o", tmp_path / "calls", "-e", "trace=socket,openat"]
    # Telemetry keeps quiet where CI is set, so nothing of this environment is passed on.
    environment = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "PYTHONPATH": SHIPPED.parents[2]}
    command = in_namespace(*map(str, trace), sys.executable, "-c", WITHOUT_TORCH, "analyze", "--json", str(LEFT_EYE))
    finished = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert '"vertical_cdr": 0.' in finished.stdout, finished.stderr
    calls = (tmp_path / "calls").read_text()
    assert "onnxruntime_pybind11_state" in calls
    assert "socket(" not in calls
    assert not list(home.iterdir())


@pytest.mark.parametrize("command", [["export", "models"], ["convert", "."], ["train", ".", "--out", "weights"]])
def test_a_command_that_needs_torch_says_so(tmp_path, command):
    program = [sys.executable, "-c", WITHOUT_TORCH, *command]
    assert "pip install '.[training]'" in subprocess.run(program, cwd=tmp_path, capture_output=True, text=True).stderr

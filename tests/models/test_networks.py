from dataclasses import replace

import numpy as np
import pytest
import torch

from screening.models import building, presets
from screening.models.export import export
from screening.models.rcnn import ANCHOR_UNITS, PROPOSAL_UNITS, moved, offsets_between, pasted
from screening.models.rednet import RedNet
from screening.models.weights import SHIPPED, model_version, weights_file
from screening.training.examples import Examples
from screening.training.losses import falling_alpha, loss, mask_loss
from screening.training.manifest import read_manifests

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.mark.parametrize("name", ["locator", "mapnet", "red-rcnn"])
def test_a_paper_preset_builds_trains_and_exports(name, labelled_set, tmp_path):
    torch.manual_seed(0)
    sizes = replace(presets.PAPER[name], pixels=presets.PAPER[name].pixels // 4)
    network = building.build(name, sizes).to(memory_format=torch.channels_last)
    batch = Examples(name, sizes, read_manifests([labelled_set])).batch(2, np.random.default_rng(1))
    before = [parameter.clone() for parameter in network.parameters()]
    loss(network, batch, 0).backward()
    torch.optim.SGD(network.parameters(), 1e-3).step()
    assert all(parameter.grad is not None and parameter.isfinite().all() for parameter in network.parameters())
    assert any(not torch.equal(old, new) for old, new in zip(before, network.parameters(), strict=True))

    building.store(network, tmp_path / "weights.safetensors")
    export(name, tmp_path / "weights.safetensors", "cpu", "float32", tmp_path / "model.pt")
    with torch.no_grad():
        outputs = torch.jit.load(tmp_path / "model.pt")(batch.pictures)
    if name == "locator":
        assert [output.shape for output in outputs] == [(2, 1), (2, 4)]
    else:
        assert outputs.shape == (2, 2, sizes.pixels, sizes.pixels)


@pytest.mark.parametrize("name", presets.NAMES)
@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_torchscript_gives_the_networks_outputs_at_any_batch_size(name, target, labelled_set, tmp_path):
    network = building.load(name, weights_file(None, name))
    pictures = Examples(name, network.sizes, read_manifests([labelled_set])).batch(3, np.random.default_rng(0))
    export(name, weights_file(None, name), target, "float32", tmp_path / "model.pt")
    script = torch.jit.load(tmp_path / "model.pt")
    with torch.no_grad():
        for some in (pictures.pictures, pictures.pictures[2:]):
            torch.testing.assert_close(script(some), network(some), atol=0.01, rtol=0.001)


@pytest.mark.parametrize("name", presets.NAMES)
def test_a_gpus_torchscript_names_no_device(name, tmp_path):
    export(name, weights_file(None, name), "gpu", "float16", tmp_path / "model.pt")
    assert '"cpu"' not in str(torch.jit.load(tmp_path / "model.pt").inlined_graph)


def test_torchscript_in_bfloat16_outlines_nearly_as_float32_does(labelled_set, tmp_path):
    network = building.load("mapnet", weights := weights_file(None, "mapnet"))
    pictures = Examples("mapnet", network.sizes, read_manifests([labelled_set])).batch(2, np.random.default_rng(0))[0]
    export("mapnet", weights, "cpu", "bfloat16", tmp_path / "model.pt")
    with torch.no_grad():
        areas = [each(pictures).sum((2, 3)) for each in (torch.jit.load(tmp_path / "model.pt"), network)]
    torch.testing.assert_close(*areas, atol=0, rtol=0.03)


def test_the_skip_types_are_three_different_networks_with_the_same_layers():
    features, outputs = torch.randn(2, 8, 16, 16), []
    for skip in ("T1", "T2", "T3"):
        torch.manual_seed(0)
        outputs.append(RedNet(8, 8, skip)(features))
    assert {output.shape for output in outputs} == {features.shape}
    assert len({output.sum().item() for output in outputs}) == 3


def test_red_rcnn_can_have_mask_rcnns_own_branch():
    network = building.build("red-rcnn", replace(presets.SHIPPED["red-rcnn"], skip=None))
    assert not any(isinstance(module, RedNet) for module in network.modules())


@pytest.mark.parametrize("units", [ANCHOR_UNITS, PROPOSAL_UNITS])
def test_the_offsets_between_two_boxes_move_one_onto_the_other(units):
    corners, sizes = 1 + 50 * torch.rand(2, 2, 200, 2, generator=torch.Generator().manual_seed(0))
    boxes, wanted = torch.cat([corners, corners + sizes], -1)
    torch.testing.assert_close(moved(boxes, offsets_between(boxes, wanted, units), units), wanted, atol=1e-3, rtol=0)


def test_a_pasted_mask_is_not_shifted():
    window = torch.tensor([[[10.3, 20.6, 50.3, 44.6]]])
    mask = torch.zeros(1, 1, 28, 28)
    mask[..., 7:21, 7:21] = 1
    picture = pasted(mask, window, 64)[0, 0]
    middles = torch.arange(64) + 0.5
    assert (picture.sum(0) @ middles / picture.sum()).item() == pytest.approx(30.3, abs=0.1)
    assert (picture.sum(1) @ middles / picture.sum()).item() == pytest.approx(32.6, abs=0.1)
    assert picture.sum().item() == pytest.approx(20 * 12, rel=0.01)


def test_the_mask_loss_is_least_for_the_right_mask_and_ignores_what_was_not_outlined():
    masks = torch.zeros(1, 2, 16, 16)
    masks[..., 4:12, 4:12] = 1
    logits = 40 * masks - 20
    logits[:, 1] *= -1
    assert mask_loss(logits, masks, torch.tensor([[True, False]]), 0.5) == pytest.approx(0, abs=1e-5)
    assert mask_loss(logits, masks, torch.tensor([[False, True]]), 0) == pytest.approx(1, abs=0.01)
    assert [falling_alpha(0), falling_alpha(0.999)] == pytest.approx([0.7, 0.26])


def test_the_shipped_weights_keep_to_their_size():
    sizes = [path.stat().st_size for path in SHIPPED.iterdir()]
    assert max(sizes) <= 16 << 20
    assert sum(sizes) <= 40e6


def test_the_model_version_follows_the_calibration(tmp_path):
    (tmp_path / "calibration.json").write_bytes((SHIPPED / "calibration.json").read_bytes())
    assert model_version(tmp_path) == model_version(None)
    (tmp_path / "calibration.json").write_text("{}")
    assert model_version(tmp_path) != model_version(None)

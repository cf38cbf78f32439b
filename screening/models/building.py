"""Building networks, and loading and storing their weights as half-precision safetensors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import save

from screening.models.classifier import Classifier
from screening.models.inspector import Inspector
from screening.models.mapnet import MapNet
from screening.models.network import Network
from screening.models.presets import Name, Sizes
from screening.models.rcnn import Locator, RedRcnn
from screening.models.surveyor import Surveyor
from screening.models.weights import read_sizes, read_tensors

CLASSES: dict[Name, Callable[[Any, bool], Network]] = {
    "surveyor": Surveyor,
    "locator": Locator,
    "mapnet": MapNet,
    "red-rcnn": RedRcnn,
    "classifier": Classifier,
    "inspector": Inspector,
}


def build(name: Name, sizes: Sizes, pretrained: bool = False) -> Network:
    """Build an untrained network. With `pretrained`, the encoder's ImageNet weights are downloaded."""
    return CLASSES[name](sizes, pretrained)


def load(name: Name, path: Path) -> Network:
    network = build(name, read_sizes(path, name))
    network.load_state_dict({key: torch.tensor(values) for key, values in read_tensors(path, name).items()})
    return network.eval()


def store(network: Network, path: Path) -> None:
    tensors = {
        key: (value.half() if value.is_floating_point() else value).contiguous()
        for key, value in network.state_dict().items()
    }
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, {"sizes": msgspec.json.encode(network.sizes).decode()}))
    partial.replace(path)

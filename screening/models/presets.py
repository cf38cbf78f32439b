"""The networks' sizes: as shipped, and as published. A weights file carries its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Name = Literal["surveyor", "locator", "mapnet", "red-rcnn", "classifier", "inspector"]
NAMES: tuple[Name, ...] = ("surveyor", "locator", "mapnet", "red-rcnn", "classifier", "inspector")

Outputs = list["NDArray[np.float32]"]
"""What a network gives for one picture."""

TYPICAL_ERROR = 0.1
"""The inspector gives the outlines' error as the logarithm of its ratio to this."""

Skip = Literal["T1", "T2", "T3"]


class Layout(NamedTuple):
    """The surveyor's logits. `several` is for a collage, and `myopic` for pathological myopia."""

    fundus: float
    several: float
    sideways: float
    upside_down: float
    myopic: float


@dataclass(frozen=True)
class Sizes:
    """A network's sizes. `stages` are the encoder's levels in use, where level n has a stride of 2 ** (n + 1)."""

    encoder: str
    stages: tuple[int, ...]
    pixels: int
    whole_photograph: bool = False


@dataclass(frozen=True, kw_only=True)
class MapNetSizes(Sizes):
    """With `shared`, one network gives disc and cup. With `top_down`, each block also sees the deeper one."""

    width: int
    pool_width: int
    pools: tuple[int, ...] = (2, 4, 8)
    shared: bool
    transposed: bool
    top_down: bool


@dataclass(frozen=True, kw_only=True)
class RcnnSizes(Sizes):
    """`anchors` has the sides for each stage. Without a `skip` type, the mask branch is Mask R-CNN's own."""

    width: int
    anchors: tuple[tuple[int, ...], ...]
    ratios: tuple[float, ...]
    proposals: int
    box_width: int
    mask_width: int
    mask_pixels: int
    skip: Skip | None
    threshold: float


@dataclass(frozen=True, kw_only=True)
class ClassifierSizes(Sizes):
    """`second` is another encoder to average with."""

    second: str | None = None


SIZES_OF: dict[Name, type[Sizes]] = {
    "surveyor": Sizes,
    "locator": RcnnSizes,
    "mapnet": MapNetSizes,
    "red-rcnn": RcnnSizes,
    "classifier": ClassifierSizes,
    "inspector": Sizes,
}

MOBILENET_3, MOBILENET_4 = "mobilenetv3_large_100.ra_in1k", "mobilenetv4_conv_small.e2400_r224_in1k"

SHIPPED: dict[Name, Sizes] = {
    "surveyor": Sizes(MOBILENET_4, (-1,), 192, whole_photograph=True),
    "locator": RcnnSizes(
        MOBILENET_4, (2, 3), 224, whole_photograph=True, width=32, anchors=((18, 26, 38), (56, 90, 144)),
        ratios=(1.0,), proposals=8, box_width=64, mask_width=16, mask_pixels=28, skip=None, threshold=0.5,
    ),
    "mapnet": MapNetSizes(
        MOBILENET_3, (1, 2, 3), 160, width=32, pool_width=16, shared=True, transposed=False, top_down=True
    ),
    "red-rcnn": RcnnSizes(
        MOBILENET_4, (1, 2, 3), 160, width=32, anchors=((24,), (48,), (80,)), ratios=(1.0,), proposals=6,
        box_width=64, mask_width=32, mask_pixels=56, skip="T3", threshold=0.5,
    ),
    "classifier": ClassifierSizes("convnext_atto.d2_in1k", (-1,), 160, second=MOBILENET_3),
    "inspector": Sizes(MOBILENET_4, (-1,), 128),
}  # fmt: skip

PAPER: dict[Name, Sizes] = {
    "surveyor": SHIPPED["surveyor"],
    "locator": RcnnSizes(
        "resnet101", (1, 2, 3, 4), 1200, whole_photograph=True, width=256, anchors=((128,), (192,), (256,), (512,)),
        ratios=(0.5, 1.0, 2.0), proposals=32, box_width=1024, mask_width=256, mask_pixels=28, skip=None, threshold=0.5,
    ),
    "mapnet": MapNetSizes(
        "densenet121.ra_in1k", (1, 2, 3), 512, width=128, pool_width=128, shared=False, transposed=True, top_down=False
    ),
    "red-rcnn": RcnnSizes(
        "resnet101", (1, 2, 3, 4), 1024, whole_photograph=True, width=256, anchors=((32,), (64,), (128,), (256,)),
        ratios=(0.5, 1.0, 2.0), proposals=32, box_width=1024, mask_width=256, mask_pixels=32, skip="T3", threshold=0.9,
    ),
    "classifier": SHIPPED["classifier"],
    "inspector": SHIPPED["inspector"],
}  # fmt: skip

PRESETS = {"shipped": SHIPPED, "paper": PAPER}

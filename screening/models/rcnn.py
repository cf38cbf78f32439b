"""Mask R-CNN from torchvision's parts, for a scene with one instance of each class: the locator and RED-RCNN.

With one instance there is nothing to suppress, so shapes are fixed and a batch needs no loop. Every proposal on the
nerve head gives a box for every class; otherwise a large cup, whose box is nearly the disc's, would go unfound.
"""

import math

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import FeaturePyramidNetwork, roi_align

from screening.models.network import Network, encoder
from screening.models.presets import RcnnSizes
from screening.models.rednet import RedNet

BOX_PIXELS = 7
MASK_MARGIN = 1.4
"""A mask covers this many times its box, so that an error in the box does not cut the outline."""

ANCHOR_UNITS, PROPOSAL_UNITS = (1, 1), (0.1, 0.2)
"""The units of a box's offsets: a share of its size for its centre, and a natural logarithm for its size."""

MOST_GROWTH = math.log(1000 / 16)


class Pyramid(nn.Module):
    def __init__(self, sizes: RcnnSizes, pretrained: bool) -> None:
        super().__init__()
        self.encoder, channels = encoder(sizes.encoder, sizes.stages, pretrained)
        self.pyramid = FeaturePyramidNetwork(channels, sizes.width, norm_layer=nn.BatchNorm2d)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        return list(self.pyramid({str(index): level for index, level in enumerate(self.encoder(pictures))}).values())


class MaskRcnn(Network):
    """Mask R-CNN for one instance of each class. Boxes are left, top, right and bottom in the picture's pixels."""

    sizes: RcnnSizes
    anchors: Tensor
    classes: int

    def __init__(self, sizes: RcnnSizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        self.backbone = Pyramid(sizes, pretrained)
        anchors = AnchorGenerator(sizes.anchors, (sizes.ratios,) * len(sizes.anchors))
        self.rpn = nn.ModuleDict({"head": RPNHead(sizes.width, anchors.num_anchors_per_location()[0])})
        self.box_head = nn.Sequential(
            TwoMLPHead(sizes.width * BOX_PIXELS**2, sizes.box_width), FastRCNNPredictor(sizes.box_width, self.classes)
        )
        self.mask_head = nn.Sequential(
            RedNet(sizes.width, sizes.mask_width, sizes.skip)
            if sizes.skip
            else MaskRCNNHeads(sizes.width, [sizes.mask_width] * 4, 1, nn.BatchNorm2d),
            MaskRCNNPredictor(sizes.mask_width, sizes.mask_width // 2, self.classes),
        )
        grids = [torch.empty(1, 1, *2 * [-(-sizes.pixels // (2 << stage))]) for stage in sizes.stages]
        picture = ImageList(torch.empty(1, 0, sizes.pixels, sizes.pixels), [(sizes.pixels, sizes.pixels)])
        self.register_buffer("anchors", anchors(picture, grids)[0], persistent=False)

    def scan(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Give each anchor of each picture a logit that it holds an object, and four offsets to that object's box."""
        objectness, offsets = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in head], 1) for head in self.rpn["head"](levels)
        )
        return objectness, torch.unflatten(offsets, 1, (-1, 4))

    def propose(self, objectness: Tensor, offsets: Tensor) -> Tensor:
        best = objectness.topk(self.sizes.proposals).indices
        return moved(self.anchors[best], offsets.gather(1, best[..., None].expand(-1, -1, 4)), ANCHOR_UNITS)

    def judge(self, levels: list[Tensor], proposals: Tensor) -> tuple[Tensor, Tensor]:
        """Give each proposal in the batch a logit and four box offsets for each class."""
        logits, offsets = self.box_head(self._pool(levels, with_margin(proposals), BOX_PIXELS, samples=2))
        return logits, offsets

    def detect(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return each class's best score, and the mean box of the proposals that agree with the best one."""
        proposals = self.propose(*self.scan(levels))
        logits, offsets = self.judge(levels, proposals)
        boxes = moved(proposals[:, :, None], offsets.view(-1, self.sizes.proposals, self.classes, 4), PROPOSAL_UNITS)
        scores = logits.view(-1, self.sizes.proposals, self.classes, 1).sigmoid()
        score, best = scores.max(1, keepdim=True)
        leader = boxes.gather(1, best.expand(-1, -1, -1, 4))
        apart = (boxes - leader).abs().amax(3, keepdim=True) / (leader[..., 2:3] - leader[..., :1])
        votes = (scores + 1e-6) * (1 - 2 * apart).clamp(min=0)
        return score.flatten(1), (boxes * votes).sum(1) / votes.sum(1)

    def mask_logits(self, levels: list[Tensor], windows: Tensor) -> Tensor:
        """Return each class's mask over that class's window."""
        side = self.sizes.mask_pixels
        logits: Tensor = self.mask_head(self._pool(levels, windows, side // 2, samples=1))
        logits = logits.reshape(-1, self.classes * self.classes, side, side)
        return logits[:, :: self.classes + 1]

    def _pool(self, levels: list[Tensor], boxes: Tensor, side: int, samples: int) -> Tensor:
        scale = 1 / (2 << self.sizes.stages[0])
        pooled: Tensor = roi_align(levels[0], numbered(boxes), side, scale, samples, aligned=True)
        return pooled.contiguous(memory_format=torch.channels_last)


class Locator(MaskRcnn):
    """Finds the disc. Its masks only sharpen the features in training."""

    classes = 1

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Return the disc's score and box."""
        scores, boxes = self.detect(self.features(pictures))
        return scores, boxes[:, 0]


class RedRcnn(MaskRcnn):
    classes = 2

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the probability of disc and of cup at each pixel. It is 0 for a class that was not detected."""
        levels = self.features(pictures)
        scores, boxes = self.detect(levels)
        windows = with_margin(boxes)
        masks = pasted(self.mask_logits(levels, windows).sigmoid(), windows, self.sizes.pixels)
        return masks * (scores >= self.sizes.threshold)[..., None, None]


def moved(boxes: Tensor, offsets: Tensor, units: tuple[float, float]) -> Tensor:
    """Apply offsets to boxes. torchvision's coder is private, and a trace would tie its constants to the CPU."""
    size = boxes[..., 2:] - boxes[..., :2]
    centre = boxes[..., :2] + size * (0.5 + offsets[..., :2] * units[0])
    half = size / 2 * (offsets[..., 2:] * units[1]).clamp(max=MOST_GROWTH).exp()
    return torch.cat([centre - half, centre + half], -1)


def offsets_between(boxes: Tensor, wanted: Tensor, units: tuple[float, float]) -> Tensor:
    """Return the offsets with which `moved` turns the boxes into the wanted ones."""
    size, wanted_size = (each[..., 2:] - each[..., :2] for each in (boxes, wanted))
    shift = (wanted[..., :2] + wanted_size / 2 - boxes[..., :2]) / size - 0.5
    return torch.cat([shift / units[0], (wanted_size / size).log() / units[1]], -1)


def with_margin(boxes: Tensor) -> Tensor:
    margin = (boxes[..., 2:] - boxes[..., :2]) * ((MASK_MARGIN - 1) / 2)
    return torch.cat([boxes[..., :2] - margin, boxes[..., 2:] + margin], -1)


def numbered(boxes: Tensor) -> Tensor:
    """Put its picture's number before each box, for `roi_align`. `arange` would tie a trace to one device."""
    return torch.cat([torch.ones_like(boxes[..., :1]).cumsum(0) - 1, boxes], -1).flatten(0, 1)


def pasted(masks: Tensor, windows: Tensor, side: int) -> Tensor:
    """Resample masks bilinearly onto the picture's grid. torchvision's pasting would shift them by 0.4 px."""
    count = masks.shape[-1]
    pixels = windows.new_ones(side).cumsum(0) - 0.5
    cells = torch.ones_like(masks[0, 0, 0]).cumsum(0) - 0.5

    def weights(start: Tensor, end: Tensor) -> Tensor:
        position = (pixels - start) / (end - start) * count
        return (1 - (position[..., None] - cells).abs()).clamp(min=0)

    left, top, right, bottom = windows.split(1, -1)  # type: ignore[no-untyped-call]
    return weights(top, bottom) @ masks @ weights(left, right).transpose(2, 3)

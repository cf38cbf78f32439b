"""The loss of each network."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, roi_align

from screening.models.classifier import Classifier
from screening.models.mapnet import MapNet
from screening.models.network import Network
from screening.models.rcnn import ANCHOR_UNITS, PROPOSAL_UNITS, MaskRcnn, numbered, offsets_between, with_margin
from screening.models.surveyor import Surveyor

NEAR_PROPOSALS = 4
LABEL_SMOOTHING = 0.05
TYPICAL_CDR, CDR_SPREAD = 0.55, 0.15
"""The classifier's CDR output is standardised with this mean and deviation."""


class Batch(NamedTuple):
    """`masks` are disc and cup, 0 to 255; `known` says which were outlined. `labels` are wanted outputs, or NaN."""

    pictures: Tensor
    masks: Tensor
    known: Tensor
    labels: Tensor


def loss(network: Network, batch: Batch, progress: float) -> Tensor:
    if isinstance(network, MapNet):
        return _mapnet_loss(network, batch, falling_alpha(progress))
    if isinstance(network, MaskRcnn):
        return _rcnn_loss(network, batch, falling_alpha(progress))
    wanted = batch.labels.nan_to_num()
    if isinstance(network, Classifier):
        errors = torch.stack([_classifier_errors(each, wanted) for each in network.predictions(batch.pictures)]).mean(0)
    elif isinstance(network, Surveyor):
        errors = _entropy(network(batch.pictures), wanted)
    else:
        errors = _inspector_errors(network(batch.pictures), wanted)
    return (errors * ~batch.labels.isnan()).mean(0).sum()


def falling_alpha(progress: float) -> float:
    """Return the weight of the cross-entropy. It starts at 0.7, and falls by 0.01 in 45 steps (RED-RCNN, V-C)."""
    return 0.7 - 0.01 * int(progress * 45)


def mask_loss(logits: Tensor, masks: Tensor, known: Tensor, alpha: float) -> Tensor:
    """Return the RED-RCNN paper's equation 2, with the "1 -" before the overlap that the paper omits."""
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean((2, 3))
    found = logits.sigmoid()
    both = (found * masks).sum((2, 3))
    soft_iou = (both + 1) / (found.sum((2, 3)) + masks.sum((2, 3)) - both + 1)
    return _mean(alpha * entropy + (1 - alpha) * (1 - soft_iou), known)


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp(min=1)


def _mapnet_loss(network: MapNet, batch: Batch, alpha: float) -> Tensor:
    fused, outputs = network.logits(batch.pictures)
    by_branch = torch.unflatten(outputs, 1, (network.fuse.groups, len(network.sizes.stages), -1))
    masks = batch.masks / 255
    each = [mask_loss(level.flatten(1, 2), masks, batch.known, alpha) for level in by_branch.unbind(2)]
    return mask_loss(fused, masks, batch.known, alpha) + 0.2 * torch.stack(each).sum()


def _rcnn_loss(network: MaskRcnn, batch: Batch, alpha: float) -> Tensor:
    masks = batch.masks[:, : network.classes] / 255
    boxes, present = _boxes(masks)
    known = batch.known[:, : network.classes]
    present &= known
    levels = network.features(batch.pictures)
    objectness, offsets = network.scan(levels)
    anchor_loss, empty = _anchor_loss(network.anchors, objectness, offsets, boxes, present)

    with torch.no_grad():
        proposed = network.propose(objectness, offsets)
        tempting = network.propose(objectness.where(empty, -torch.inf), offsets)
    near = _jittered(boxes.repeat(1, NEAR_PROPOSALS, 1), 0.14)
    proposals = torch.cat([proposed, tempting[:, : network.sizes.proposals // 2], near], 1)
    box_loss = _box_loss(network, levels, proposals, boxes, present, known)

    windows = with_margin(_jittered(boxes, 0.05))
    side = network.sizes.mask_pixels
    wanted = roi_align(masks.flatten(0, 1)[:, None], numbered(windows.view(-1, 1, 4)), side, 1, 2, aligned=True)
    logits = network.mask_logits(levels, windows)
    outline_loss = mask_loss(logits, wanted.view(logits.shape), present, alpha)
    return anchor_loss + box_loss + outline_loss * (4 if network.classes > 1 else 1)


def _anchor_loss(
    anchors: Tensor, objectness: Tensor, offsets: Tensor, boxes: Tensor, present: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the region proposal network's error, and which anchors hold nothing.

    It takes the batch at once. torchvision's goes picture by picture, and would keep a GPU waiting.
    """
    overlaps = box_iou(anchors.expand(len(boxes), -1, -1), boxes) * present[:, None]
    overlap, nearest = overlaps.max(2)
    positive = (overlap >= 0.55) | ((overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)).any(2)
    negative = (overlap < 0.3) & ~positive
    entropy = functional.binary_cross_entropy_with_logits(objectness, positive.float(), reduction="none")
    wanted = offsets_between(anchors, boxes.gather(1, nearest[..., None].expand(-1, -1, 4)), ANCHOR_UNITS)
    error = functional.smooth_l1_loss(offsets, wanted, beta=1 / 9, reduction="none").sum(2)
    return _mean(entropy, negative) + 0.1 * _mean(entropy + 3 * error, positive), negative


def _box_loss(
    network: MaskRcnn, levels: list[Tensor], proposals: Tensor, boxes: Tensor, present: Tensor, known: Tensor
) -> Tensor:
    overlap = (box_iou(proposals, boxes) * present[:, None]).amax(2, keepdim=True)
    positive = (overlap >= 0.45) & present[:, None]
    settled = ((overlap >= 0.45) | (overlap < 0.3)) & known[:, None]
    logits, offsets = network.judge(levels, proposals)
    entropy = functional.binary_cross_entropy_with_logits(
        logits.view(positive.shape), positive.float(), reduction="none"
    )
    wanted = offsets_between(proposals[:, :, None], boxes[:, None], PROPOSAL_UNITS).nan_to_num(0, 0, 0)
    error = functional.smooth_l1_loss(offsets.view(wanted.shape), wanted, beta=0.2, reduction="none").mean(3)
    return _mean(entropy, settled) + 0.5 * _mean(error, positive)


def _boxes(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Return each mask's box, and whether there is one. An empty mask gets the middle of the picture."""
    side = masks.shape[-1]
    columns, rows = masks.amax(2), masks.amax(3)
    size = torch.stack([columns.sum(2), rows.sum(2)], -1)
    middles = torch.arange(side, device=masks.device) + 0.5
    centre = torch.stack([columns @ middles, rows @ middles], -1) / size.clamp(min=1)
    present = size.amin(2) > 2
    centre, size = centre.where(present[..., None], side / 2), size.where(present[..., None], 0.4 * side)
    return torch.cat([centre - size / 2, centre + size / 2], -1), present


def _jittered(boxes: Tensor, amount: float) -> Tensor:
    size = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    return boxes + size * amount * torch.randn_like(boxes).clamp(-2, 2)


def _classifier_errors(outputs: Tensor, labels: Tensor) -> Tensor:
    smoothed = labels[:, :3] + LABEL_SMOOTHING * (0.5 - labels[:, :3])
    entropy = functional.binary_cross_entropy_with_logits(outputs[:, :3], smoothed, reduction="none")
    cdr = (labels[:, 3:] - TYPICAL_CDR) / CDR_SPREAD
    distance = functional.smooth_l1_loss(outputs[:, 3:], cdr, beta=0.5, reduction="none")
    return torch.cat([entropy[:, :1], 0.6 * entropy[:, 1:2], 0.3 * entropy[:, 2:], 0.5 * distance], 1)


def _inspector_errors(outputs: Tensor, labels: Tensor) -> Tensor:
    """Every output is a logit but the third, the outlines' error."""
    distance = functional.smooth_l1_loss(outputs, labels, beta=0.5, reduction="none")
    return torch.cat([_entropy(outputs, labels)[:, :2], distance[:, 2:]], 1)


def _entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, labels + 0.004 * (0.5 - labels), reduction="none")

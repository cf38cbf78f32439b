"""What the networks share: square RGB pictures in, and a backbone that may run in low precision."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from screening.models.hardware import has_bfloat16
from screening.models.presets import Sizes

BLACK = 10


class Network(nn.Module):
    """Takes uint8 pictures, batch by rows by columns by 3, and returns float32 tensors of fixed shapes."""

    backbone: nn.Module
    least_deviation = 2
    ignores_blue = False
    """Whether training leaves the network no weights for blue, of which some cameras record almost none."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def features(self, pictures: Tensor) -> list[Tensor]:
        """Run the backbone. It alone may use low precision, because boxes and outlines need float32."""
        precision = next(self.backbone.parameters()).dtype
        mixed = self.training and has_bfloat16(pictures.device.type)
        with torch.autocast(pictures.device.type, torch.bfloat16, enabled=mixed):
            return [level.float() for level in self.backbone(normalise(pictures, self.least_deviation).to(precision))]


class Branches(nn.ModuleList):
    """Backbones side by side, with all their levels in one list."""

    def forward(self, pictures: Tensor) -> list[Tensor]:
        return [level for branch in self for level in branch(pictures)]


def normalise(pictures: Tensor, least_deviation: float) -> Tensor:
    """Each channel of each picture gets mean 0 and deviation 1 over its lit pixels, which removes the camera's cast."""
    channels = pictures.permute(0, 3, 1, 2).float()
    sample = channels[:, :, ::2, ::2].contiguous()
    lit = (sample.amax(1, keepdim=True) / BLACK - 0.5).clamp(1e-4, 1)
    lit = lit / lit.sum((2, 3), keepdim=True)
    mean = (sample * lit).sum((2, 3), keepdim=True)
    deviation = ((sample - mean).square() * lit).sum((2, 3), keepdim=True).sqrt() + least_deviation
    return ((channels - mean) / deviation).clamp(-4, 6)


def encoder(name: str, stages: tuple[int, ...], pretrained: bool, **options: Any) -> tuple[nn.Module, list[int]]:
    """Return the encoder, cut after its last stage in use, and the number of channels of each stage in use."""
    model: Any = timm.create_model(name, pretrained, features_only=True, out_indices=stages, **options)
    if hasattr(model, "blocks"):
        # timm cuts most encoders after their last stage in use, but leaves its mobile ones whole.
        del model.blocks[model.feature_info.get("stage")[-1] :]
    return model, model.feature_info.channels()


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


def resized(maps: Tensor, side: int) -> Tensor:
    return nn.functional.interpolate(maps, size=(side, side), mode="bilinear")

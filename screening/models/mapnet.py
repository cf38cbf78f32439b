"""The Multiscale Average Pooling Net of Kim et al., Diagnostics 2022, 12, 1063, section 2.4."""

import torch
from torch import Tensor, nn

from screening.models.network import Branches, Network, convolution, encoder, resized
from screening.models.presets import MapNetSizes


class AveragePoolingExtractor(nn.Module):
    """Joins a block's features to their averages at three pool sizes."""

    def __init__(self, sizes: MapNetSizes, side: int) -> None:
        super().__init__()
        self.side = side
        self.pools = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(pool, ceil_mode=True), convolution(sizes.width, sizes.pool_width))
            for pool in sizes.pools
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, *(resized(pool(features), self.side) for pool in self.pools)], 1)


class Extractors(nn.Module):
    """Three stages of the encoder, in the paper DenseNet121's first blocks, each with its average-pooling extractor."""

    def __init__(self, sizes: MapNetSizes, pretrained: bool) -> None:
        super().__init__()
        self.top_down = sizes.top_down
        self.sides = [sizes.pixels >> (stage + 1) for stage in sizes.stages]
        self.encoder, channels = encoder(sizes.encoder, sizes.stages, pretrained)
        pooled = sizes.width + len(sizes.pools) * sizes.pool_width
        self.narrow = nn.ModuleList(convolution(count, sizes.width, 1) for count in channels)
        self.pool = nn.ModuleList(
            nn.Sequential(AveragePoolingExtractor(sizes, side), convolution(pooled, sizes.width)) for side in self.sides
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for index, block in reversed(list(enumerate(self.encoder(pictures)))):
            features = self.narrow[index](block)
            if self.top_down and levels:
                features = features + resized(levels[0], self.sides[index])
            levels.insert(0, self.pool[index](features))
        return levels


class MapNet(Network):
    ignores_blue = True

    def __init__(self, sizes: MapNetSizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        branches = 1 if sizes.shared else 2
        classes = 2 // branches
        self.backbone = Branches(Extractors(sizes, pretrained) for _ in range(branches))
        self.outputs = nn.ModuleList(
            _output(sizes, classes, 2 << stage) for _ in range(branches) for stage in sizes.stages
        )
        self.fuse = nn.Conv2d(2 * len(sizes.stages), 2, 1, groups=branches)
        with torch.no_grad():
            self.fuse.weight[:, :, 0, 0] = torch.eye(classes).repeat(branches, len(sizes.stages)) / len(sizes.stages)

    def logits(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fused logits of disc and cup, and each branch's logits before they were fused."""
        outputs = torch.cat([out(level) for out, level in zip(self.outputs, self.features(pictures), strict=True)], 1)
        return self.fuse(outputs), outputs

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the probability of disc and of cup at each pixel."""
        return self.logits(pictures)[0].sigmoid().contiguous()


def _output(sizes: MapNetSizes, classes: int, stride: int) -> nn.Module:
    if sizes.transposed:
        return nn.ConvTranspose2d(sizes.width, classes, 2 * stride, stride, stride // 2)
    return nn.Sequential(nn.Conv2d(sizes.width, classes, 3, padding=1), nn.Upsample(None, stride, "bilinear"))

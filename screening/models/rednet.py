"""RED-RCNN's mask branch: the residual encoder-decoder of Manjunath et al., arXiv 2012.07128, figure 5b."""

from torch import Tensor, nn

from screening.models.network import convolution
from screening.models.presets import Skip

BLOCKS = 2


class RedNet(nn.Module):
    """Blocks of two convolutions, mirrored by blocks of two deconvolutions, with no pooling.

    T1 skips join the two layers of a block, T2 each convolution and its deconvolution, T3 each block and its mirror.
    """

    def __init__(self, inputs: int, width: int, skip: Skip) -> None:
        super().__init__()
        self.skip = skip
        self.entry = convolution(inputs, width)
        self.down = nn.ModuleList(convolution(width, width, stride=stride) for stride in (2, 1) * BLOCKS)
        self.up = nn.ModuleList(_deconvolution(width, stride) for stride in (1, 2) * BLOCKS)

    def forward(self, pooled: Tensor) -> Tensor:
        features: Tensor = self.entry(pooled)
        inputs = []
        for index, layer in enumerate(self.down):
            inputs.append(features)
            features = layer(features)
            if self.skip == "T1" and index % 2 == 1:
                features = features + inputs[-1]
        for index, layer in enumerate(self.up):
            before, mirror = features, inputs.pop()
            features = layer(features)
            if self.skip == "T1" and index % 2 == 0:
                features = features + before
            elif self.skip == "T2" or (self.skip == "T3" and index % 2 == 1):
                features = features + mirror
        return features


def _deconvolution(width: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(width, width, 2 + stride, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)
    )

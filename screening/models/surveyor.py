"""The network that looks at the whole field before anything in it is measured."""

from torch import Tensor, nn

from screening.models.network import Network, encoder
from screening.models.presets import Layout, Sizes


class Surveyor(Network):
    def __init__(self, sizes: Sizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        self.backbone, (width,) = encoder(sizes.encoder, sizes.stages, pretrained)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1), nn.Linear(width, len(Layout._fields)))

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the logits that `Layout` names, in its order."""
        (level,) = self.features(pictures)
        outputs: Tensor = self.head(level.mean((2, 3)))
        return outputs

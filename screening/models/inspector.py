"""The network that says whether a picture can be measured at all."""

from torch import Tensor, nn

from screening.models.network import Network, encoder
from screening.models.presets import Sizes


class Inspector(Network):
    """Looks at the region that was outlined as the disc."""

    least_deviation = 12
    """Normalising leaves a faint picture faint, because low contrast is what this network must notice."""

    def __init__(self, sizes: Sizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        self.backbone, (width,) = encoder(sizes.encoder, sizes.stages, pretrained)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1), nn.Linear(width, 3))

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the logits that it is centred on a disc and that the rim can be read, and the expected error."""
        (level,) = self.features(pictures)
        outputs: Tensor = self.head(level.mean((2, 3)))
        return outputs

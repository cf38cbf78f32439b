"""The network that says whether a picture can be measured at all."""

from torch import Tensor, nn

from screening.models.network import Network, encoder
from screening.models.presets import Sizes


class Inspector(Network):
    """Looks twice: at the region that was outlined as the disc, and at the camera's whole field."""

    least_deviation = 12
    """Faint pictures stay faint, since that is what it must notice."""

    def __init__(self, sizes: Sizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        self.backbone, (width,) = encoder(sizes.encoder, sizes.stages, pretrained)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1), nn.Linear(width, 6))

    def forward(self, pictures: Tensor) -> Tensor:
        """Three answers for a region, and then three for a field.

        For a region: logits that it is centred on a disc and that the rim can be read, and the logarithm of the
        outlines' expected error. For a field: logits that it lies sideways, is upside down, or holds several eyes.
        """
        (level,) = self.features(pictures)
        outputs: Tensor = self.head(level.mean((2, 3)))
        return outputs

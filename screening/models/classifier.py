"""The network that looks at the disc as a whole."""

from torch import Tensor, nn

from screening.models.network import Network, encoder
from screening.models.presets import Sizes


class Classifier(Network):
    def __init__(self, sizes: Sizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        self.backbone, channels = encoder(sizes, pretrained)
        self.head = nn.Sequential(nn.LayerNorm(channels[-1]), nn.Dropout(0.2), nn.Linear(channels[-1], 4))

    def forward(self, pictures: Tensor) -> Tensor:
        """Logits of glaucoma, of a right eye and of there being a disc; then a CDR, which only guides training."""
        logits: Tensor = self.head(self.features(pictures)[-1].mean((2, 3)))
        return logits

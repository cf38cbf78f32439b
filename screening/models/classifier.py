"""The network that looks at the disc as a whole."""

import torch
from torch import Tensor, nn

from screening.models.network import Branches, Network, encoder
from screening.models.presets import ClassifierSizes


class Classifier(Network):
    """Judges the region around a disc, with one encoder or as the mean of two."""

    sizes: ClassifierSizes

    def __init__(self, sizes: ClassifierSizes, pretrained: bool = False) -> None:
        super().__init__(sizes)
        names = filter(None, (sizes.encoder, sizes.second))
        encoders = [encoder(name, sizes.stages, pretrained, drop_path_rate=0.1) for name in names]
        self.backbone = Branches(each for each, _ in encoders)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.2), nn.Linear(width, 4)) for _, (width,) in encoders
        )

    def predictions(self, pictures: Tensor) -> Tensor:
        """Return each encoder's outputs, along the first axis."""
        levels = self.features(pictures)
        return torch.stack([head(level.mean((2, 3))) for head, level in zip(self.heads, levels, strict=True)])

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the logits of glaucoma, of a right eye and of a disc, and then a CDR that only guides training."""
        return self.predictions(pictures).mean(0)

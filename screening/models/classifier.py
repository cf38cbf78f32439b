"""The network that looks at the disc as a whole."""

import torch
from torch import Tensor, nn

from screening.models.judge import Judge
from screening.models.network import Branches, encoder
from screening.models.presets import ClassifierSizes


class Classifier(Judge):
    """Judges the region around a disc, with one encoder or as the mean of two."""

    sizes: ClassifierSizes

    def __init__(self, sizes: ClassifierSizes, pretrained: bool = False) -> None:
        super().__init__(sizes, importance=(1, 0.6, 0.3, 0.5))
        names = filter(None, (sizes.encoder, sizes.second))
        encoders = [encoder(name, sizes.stages, pretrained, drop_path_rate=0.1) for name in names]
        self.backbone = Branches(each for each, _ in encoders)
        self.width = encoders[0][1][0]
        self.heads = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.2), nn.Linear(width, 4)) for _, (width,) in encoders
        )

    def look(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.features(pictures)
        opinions = [head(level.mean((2, 3))) for head, level in zip(self.heads, levels, strict=True)]
        return levels[0], torch.stack(opinions).mean(0)

    def forward(self, pictures: Tensor) -> Tensor:
        """Logits of glaucoma, of a right eye and of there being a disc; then a CDR, which only guides training."""
        if not self.sizes.mirrored:
            return self.look(pictures)[1]
        both = self.look(torch.cat([pictures, pictures.flip(2)]))[1]
        straight, mirrored = torch.unflatten(both, 0, (2, -1)).unbind()
        return (straight + torch.cat([mirrored[:, :1], -mirrored[:, 1:2], mirrored[:, 2:]], 1)) / 2

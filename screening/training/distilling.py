"""Teaching a small network to answer, and to see, as a large one does."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from screening.models.judge import Judge
from screening.training.losses import Batch, label_loss

LABELS, ANSWERS, FEATURES = 0.5, 0.5, 4.0
"""The weights of the three errors."""


class Distillation(nn.Module):
    """The student's error against the labels, the teacher's answers and the teacher's features.

    Half of each batch is blended with other pictures. Those have no label, and show how the teacher draws the line
    between two eyes, which a few thousand labels cannot (Beyer et al., CVPR 2022).
    """

    def __init__(self, student: Judge, teacher: Judge) -> None:
        super().__init__()
        self.projection = nn.Conv2d(student.width, teacher.width, 1)
        # In a tuple, they are not this module's parts: neither trained nor stored with it.
        self.networks = student, teacher.eval().requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        student, teacher = self.networks
        pictures, labelled = batch.pictures, len(batch.pictures) // 2
        share = torch.rand(len(pictures) - labelled, 1, 1, 1, device=pictures.device)
        blends = pictures[labelled:].float().lerp(pictures.roll(1, 0)[labelled:].float(), share * share / 2)
        pictures = torch.cat([pictures[:labelled], blends.round().byte()])
        wanted_features, wanted = teacher.look(pictures)
        features, answers = student.look(pictures)
        wanted_features = functional.adaptive_avg_pool2d(wanted_features, features.shape[-1])
        centre = wanted_features.mean((0, 2, 3), keepdim=True)
        alike = functional.cosine_similarity(self.projection(features), wanted_features - centre)
        return (
            LABELS * label_loss(student, answers[:labelled], batch.labels[:labelled])
            + ANSWERS * functional.smooth_l1_loss(answers, wanted, reduction="none").mean(0) @ student.importance
            + FEATURES * (1 - alike.mean())
        )

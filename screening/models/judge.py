"""What the classifier and the inspector share: a few answers about a picture as a whole."""

from abc import abstractmethod

import torch
from torch import Tensor

from screening.models.network import Network
from screening.models.presets import Sizes


class Judge(Network):
    """Answers from its encoder's last level, which has `width` channels. `importance` weighs them in training."""

    width: int
    importance: Tensor

    def __init__(self, sizes: Sizes, importance: tuple[float, ...]) -> None:
        super().__init__(sizes)
        self.register_buffer("importance", torch.tensor(importance), persistent=False)

    @abstractmethod
    def look(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's last level, and the answers."""

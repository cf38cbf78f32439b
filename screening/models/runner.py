"""One way to call the networks, wherever they run."""

from collections.abc import Sequence
from typing import Protocol

from screening.eye.photograph import Pixels
from screening.models.presets import Name, Outputs
from screening.settings import Settings


class Runner(Protocol):
    def __call__(self, pictures: Sequence[tuple[Name, Pixels]]) -> list[Outputs]:
        """Run each picture through the network named with it, in one round trip. The outputs have no batch axis."""


def open_runner(settings: Settings, names: list[Name], version: str) -> Runner:
    """Connect to Triton if it is set, or else load the networks here. Only the one in use is imported."""
    if settings.triton_url:
        from screening.models.triton import TritonRunner

        return TritonRunner(settings.triton_url, names, version)
    from screening.models.embedded import EmbeddedRunner

    return EmbeddedRunner(settings.weights, names)

"""What the networks make of the rows that they did not train on."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from screening.analysis.examination import Evidence, examine
from screening.analysis.networks import Networks
from screening.analysis.refusal import NotGradedError
from screening.batch.assessing import in_order
from screening.eye.measures import Measures, measure
from screening.eye.terms import Eye
from screening.photographs import DeclinedError, read_photograph
from screening.settings import Settings
from screening.training.comparison import ratios
from screening.training.manifest import Manifest, Row
from screening.training.truth import majority, read_masks


@dataclass(frozen=True)
class Case:
    """One graded photograph. `experts` holds the ratios of experts' outlines that the networks were not trained on."""

    source: str
    glaucoma: bool | None
    evidence: Evidence
    measures: Measures
    experts: tuple[float, ...] | None
    patient: str = ""
    eye: Eye | None = None


def held_out_cases(settings: Settings, manifests: list[Manifest], folder: Path) -> Iterator[Case]:
    """Examine each set's 'val' rows, and its 'train' rows if the folder has a classifier that was trained without it.

    A clinic's camera is somewhere between a familiar one and a new one, so the two count as separate sets.
    """
    networks = _networks(settings, folder)
    for manifest in manifests:
        yield from _cases(networks, manifest.name, (row for row in manifest.rows if row.split == "val"))
        if (left_out := folder / f"classifier-without-{manifest.name}.safetensors").exists():
            with TemporaryDirectory() as swapped:
                for file in (*folder.glob("*.safetensors"), *folder.glob("*.onnx.gz")):
                    shutil.copy(file, swapped)
                shutil.copy(left_out, Path(swapped, "classifier.safetensors"))
                unseen = (row for row in manifest.rows if row.split == "train" and row.glaucoma is not None)
                yield from _cases(_networks(settings, Path(swapped)), f"{manifest.name}, left out", unseen)


def _networks(settings: Settings, folder: Path) -> Networks:
    own = folder if any(folder.glob("*.safetensors")) else None
    return Networks(msgspec.structs.replace(settings, weights=own, network="fusion", triton_url=None))


def _cases(networks: Networks, source: str, rows: Iterable[Row]) -> Iterator[Case]:
    def case(row: Row) -> Case | None:
        try:
            photograph = read_photograph(row.image)
            evidence = examine(networks, photograph)
        except (DeclinedError, NotGradedError):
            return None
        outlined = row.split == "val" and row.has_cup and row.has_experts_masks
        experts = ratios(majority(read_masks(row, photograph.width, photograph.height))) if outlined else None
        measures = measure(evidence.nerve_head, None, photograph.spacing, evidence.inverted)
        return Case(source, row.glaucoma, evidence, measures, experts, row.study, row.eye)

    return filter(None, in_order(case, rows))

"""How far the vertical CDR moves when a photograph is mirrored, halved or compressed again.

python -m benchmarks.stability MANIFEST... [--split val]
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from screening.analysis.analyzer import Analyzer
from screening.batch.assessing import assess_path
from screening.photographs import read_photograph
from screening.settings import load_settings
from screening.training.manifest import read_manifests

CHANGES = {
    "mirrored": (ImageOps.mirror, 95),
    "halved": (lambda picture: picture.resize((picture.width // 2, picture.height // 2), Image.Resampling.LANCZOS), 95),
    "compressed at quality 75": (lambda picture: picture, 75),
}


def shifts(rows, analyzer, file):
    """For each change, the shift in each photograph that was graded before it; NaN if it is not graded after."""
    found = defaultdict(list)
    for row in rows:
        if before := assess_path(row.image, analyzer).assessment.measures:
            picture = Image.fromarray(read_photograph(row.image, reduce=False).pixels)
            for name, (change, quality) in CHANGES.items():
                change(picture).save(file, quality=quality)
                after = assess_path(file, analyzer).assessment.measures
                found[name].append(abs(after.vertical_cdr - before.vertical_cdr) if after else np.nan)
    return found


def show(name, values):
    lost = f"{np.isnan(values).sum()} of {len(values)} no longer graded"
    print(f"{name}: 95th percentile {np.nanpercentile(values, 95):.3f}; {lost}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--split")
    arguments = parser.parse_args()
    analyzer = Analyzer(load_settings())
    together = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for manifest in read_manifests(arguments.manifests, arguments.split):
            for change, values in shifts(manifest.rows, analyzer, Path(folder, "changed.jpg")).items():
                show(f"{manifest.name}, {change}", values)
                together[change] += values
    for change, values in together.items():
        show(f"All, {change}", values)


if __name__ == "__main__":
    main()

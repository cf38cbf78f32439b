"""Small labelled sets made from the sample photograph. Their masks are drawn by rule, and the diagnoses are made up."""

import csv

import pytest


def write_set(folder, count=6, split="train"):
    import numpy as np
    from PIL import Image

    from screening.eye.outline import NerveHead, Outline
    from screening.samples import LEFT_EYE

    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.asarray(Image.open(LEFT_EYE).resize((470, 470)))
    head = NerveHead(Outline.ellipse((75, 213), 62, 70), Outline.ellipse((76, 213), 30, 32))
    mask = head.mask(470, 470)
    rows = [["image", "masks", "outlines", "glaucoma", "eye", "patient", "split"]]
    for number in range(count):
        step = -1 if number % 2 else 1
        Image.fromarray(pixels[:, ::step]).save(folder / f"{number}.jpg", quality=95 - number % 20)
        Image.fromarray(mask[:, ::step]).save(folder / f"{number}.png")
        rows.append([f"{number}.jpg", f"{number}.png", "disc+cup", number // 2 % 2, "LR"[number % 2], number, split])
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def labelled_set(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("labelled"))

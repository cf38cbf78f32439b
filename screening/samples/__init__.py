"""The sample photograph: a normal left eye by Mikael Häggström, CC0."""

from pathlib import Path

LEFT_EYE = Path(__file__).with_name("retina.jpg")

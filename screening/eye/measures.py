"""What is measured on a nerve head."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quadrants:
    """Nasal and temporal are withheld when the eye is unknown or in doubt."""

    inferior: float
    superior: float
    nasal: float | None
    temporal: float | None


@dataclass(frozen=True)
class Profile:
    """Pixels from the disc's centroid, at each of 360 degrees."""

    disc: tuple[float, ...]
    cup: tuple[float, ...]
    rim: tuple[float, ...]


@dataclass(frozen=True)
class Notch:
    sector: str
    clock_hour: int


@dataclass(frozen=True)
class Sizes:
    """Millimetres and square millimetres."""

    disc_diameter: float
    disc_area: float
    cup_area: float
    rim_area: float
    calibrated: bool


@dataclass(frozen=True)
class Measures:
    """Rim widths are fractions of the disc's diameter, and rim areas fractions of its area."""

    vertical_cdr: float
    horizontal_cdr: float
    cup_area_ratio: float
    rim_area_ratio: float
    profile: Profile
    rim_width: Quadrants
    rim_area: Quadrants
    isnt: bool | None
    ist: bool | None
    inferior_over_superior: bool
    narrowest_rim: float
    narrowest_clock_hour: int
    polar_rim: float
    rimless_degrees: int
    notches: tuple[Notch, ...]
    ddls: int
    sizes: Sizes | None

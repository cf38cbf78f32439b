"""Shares and means with their 95% intervals."""

import math
from dataclasses import dataclass

Z = 1.96


@dataclass(frozen=True)
class Estimate:
    """A share or a mean over `of` cases, with its 95% interval. `count` is a share's numerator."""

    of: int
    count: int | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def share(cls, count: int, of: int) -> "Estimate":
        """Estimate a share, with Wilson's interval."""
        if not of:
            return cls(0, 0)
        middle = (count + Z**2 / 2) / (of + Z**2)
        half = Z * math.sqrt(count * (of - count) / of + Z**2 / 4) / (of + Z**2)
        return cls(of, count, count / of, max(middle - half, 0), min(middle + half, 1))

    @classmethod
    def mean(cls, total: int, squares: int, of: int, unit: float = 1) -> "Estimate":
        if of < 2:
            return cls(of, None, total / unit if of else None)
        half = Z * math.sqrt(max(squares - total**2 / of, 0) / (of - 1) / of)
        return cls(of, None, total / of / unit, max(total / of - half, 0) / unit, (total / of + half) / unit)

    @classmethod
    def paired_difference(cls, gained: int, lost: int, of: int) -> "Estimate":
        """Estimate how far a share changes when the same cases are judged twice (Agresti and Min's interval)."""
        if not of:
            return cls(0, 0)
        middle, total = (gained - lost) / (of + 2), of + 2
        half = Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / total) / total
        return cls(of, gained - lost, (gained - lost) / of, max(middle - half, -1), min(middle + half, 1))

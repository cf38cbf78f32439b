"""A measured figure, and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.value <= self.at_most
        return None if self.at_least is None else self.value >= self.at_least

    def __str__(self) -> str:
        line = f"  {self.name:66} {_rounded(self.value):>7} {self.unit:8}"
        if self.met is None:
            return line.rstrip()
        bound = f"at least {_rounded(self.at_least)}" if self.at_most is None else f"at most {_rounded(self.at_most)}"
        return f"{line} {bound:15} {'met' if self.met else 'MISSED'}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

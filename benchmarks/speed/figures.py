"""What a row reports, and taking turns so that a machine's moods hit both sides alike."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass
class Figure:
    measure: str
    ours: float
    peer: str
    theirs: float
    unit: str
    """It follows the number: `/s`, ` ms`, ` MB`."""
    at_least: float | None = None
    at_most: float | None = None
    """The target, for the ratio of ours to theirs."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def held(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (self.at_most or self.ratio)

    def cells(self) -> list[str]:
        target = f"≥ {self.at_least:g}×" if self.at_least else f"≤ {self.at_most:g}×"
        ours, theirs = (f"{_rounded(value)}{self.unit}" for value in (self.ours, self.theirs))
        verdict = "held" if self.held else "**missed**"
        return [self.measure, ours, self.peer, theirs, f"{_rounded(self.ratio)}×", target, verdict]


HEADINGS = ["Measure", "lorebus", "Beside", "Its figure", "Ratio", "Target", "Result"]


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.12g}"


def in_turns(*sides: Callable[[], float], rounds: int = 3) -> list[float]:
    """Each side's median."""
    results = [[side() for side in sides] for _ in range(rounds)]
    return [median(each) for each in zip(*results, strict=True)]

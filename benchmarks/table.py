"""Each result is printed as a line of a Markdown table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

HEADER = "| Work | scenewise | Compared with | Ratio |\n|---|---|---|---|"


@dataclass(frozen=True)
class Line:
    work: str
    unit: str
    """A unit that ends in "/s" is a rate. For any other, less is better."""
    ours: float
    others: Mapping[str, float] = field(default_factory=dict)
    ratios: Sequence[float] = ()
    """If the two sides took turns, these are the ratios of the rounds."""

    def __str__(self) -> str:
        others = "; ".join(f"{name} {self._figure(value)}" for name, value in self.others.items())
        return f"| {self.work} | {self._figure(self.ours)} | {others} | {self._ratio()} |"

    def _ratio(self) -> str:
        """Compare ours with the best of the others. A ratio above 1 means that ours is better."""
        if self.ratios:
            return f"{median(self.ratios):.2f}x ({min(self.ratios):.2f} to {max(self.ratios):.2f})"
        if not self.others:
            return ""
        values = self.others.values()
        return f"{self.ours / max(values) if self.unit.endswith('/s') else min(values) / self.ours:.2f}x"

    def _figure(self, value: float) -> str:
        return f"{f'{value:,.0f}' if value >= 100 else f'{value:.3g}'} {self.unit}".strip()


def compared(work: str, unit: str, ours: Sequence[float], name: str, theirs: Sequence[float]) -> Line:
    """Both sides have a figure for each round. A ratio within a round is free of the machine's drift."""
    ratios = [a / b if unit.endswith("/s") else b / a for a, b in zip(ours, theirs, strict=True)]
    return Line(work, unit, median(ours), {f"{name}:": median(theirs)}, ratios)

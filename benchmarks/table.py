"""Each result is printed as a line of a Markdown table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

HEADER = "| Work | scenewise | Compared with | Ratio |\n|---|---|---|---|"


@dataclass(frozen=True)
class Line:
    work: str
    unit: str
    """A unit that ends in "/s" is a rate. For any other, less is better."""
    ours: float
    others: Mapping[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        others = "; ".join(f"{name} {self._figure(value)}" for name, value in self.others.items())
        return f"| {self.work} | {self._figure(self.ours)} | {others} | {self._ratio()} |"

    def _ratio(self) -> str:
        """Compare ours with the best of the others. A ratio above 1 means that ours is better."""
        if not self.others:
            return ""
        values = self.others.values()
        return f"{self.ours / max(values) if self.unit.endswith('/s') else min(values) / self.ours:.2f}x"

    def _figure(self, value: float) -> str:
        return f"{f'{value:,.0f}' if value >= 100 else f'{value:.3g}'} {self.unit}".strip()

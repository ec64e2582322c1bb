"""What a metric is."""

from dataclasses import dataclass
from typing import Literal

from unlearnbench.results.fields import KINDS, Kind


@dataclass(frozen=True)
class Metric:
    """What a figure means. An audit declares one for each figure that it returns."""

    label: str
    unit: str
    better: Literal["lower", "higher", "half"] | None  # with None, no regression is checked
    meaning: str
    tolerance: float | None = None  # for a plugin's metric; thresholds files hold the others'
    kinds: tuple[Kind, ...] = KINDS  # the forget sets that it can be measured on

    def show(self, value: float | None) -> str:
        if value is None:
            return "-"
        if self.unit == "count" and value == int(value):
            return f"{value:.0f}"
        if self.unit in ("seconds", "epochs", "percent of retraining"):
            return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.01 else "<0.01"
        return f"{value:z.1f}" if self.unit in ("percent", "points") else f"{value:z.2f}"

    def badness(self, value: float) -> float:
        """Return the value on a scale where more is worse."""
        if self.better == "half":
            return abs(value - 0.5)
        return -value if self.better == "higher" else value

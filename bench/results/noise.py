"""How far a figure can move by chance: between seeds, and with few images."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from unlearnbench.results.scorecard import Group, Scorecard

# Student's t at 97.5%, by degrees of freedom. Beyond the table, the last value errs wide.
STUDENT = {
    1: 12.706,
    2: 4.303,
    3: 3.182,
    4: 2.776,
    5: 2.571,
    6: 2.447,
    7: 2.365,
    8: 2.306,
    9: 2.262,
}


def student(count: int) -> float:
    return STUDENT[min(count - 1, max(STUDENT))]


def prediction_margin(seeds: Sequence[float]) -> float:
    """Half of the 95% interval for one more seed's value; 0 where there is one seed."""
    count = len(seeds)
    return mean_margin(stdev(seeds), count) * math.sqrt(count + 1) if count > 1 else 0


def min_resolution(groups: Sequence[Group]) -> float:
    """How many points three test images can move the mean accuracy of these groups."""
    return 300 / (min(group.count for group in groups) * len(groups))


Figures = Sequence[Mapping[str, float | None]]


def present(figures: Figures, name: str) -> list[float]:
    return [value for one in figures if (value := one.get(name)) is not None]


def mean(figures: Figures, name: str) -> float | None:
    values = present(figures, name)
    return fmean(values) if values else None


def spread(figures: Figures, name: str) -> float | None:
    values = present(figures, name)
    return stdev(values) if len(values) > 1 else None


def mean_margin(sd: float, count: int) -> float:
    """Return half of the 95% interval for the mean of `count` seeds with this deviation."""
    return student(count) * sd / math.sqrt(count) if count > 1 else 0


def margin(cards: Sequence[Scorecard], name: str) -> float:
    """Return half of a 95% interval for the seeds' mean, over both the images and the seeds."""
    bounds = [card.intervals[name] for card in cards if name in card.intervals]
    sampling = fmean((high - low) / 2 for low, high in bounds) if bounds else 0
    deviation = spread([card.metrics for card in cards], name) or 0
    return math.hypot(sampling, mean_margin(deviation, len(cards)))

"""How far a figure can move by chance: between seeds, and with few images."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from unlearnbench.results.scorecard import Group, Scorecard
from unlearnbench.results.student import t_quantile


def student(count: int, tail: float = 0.025) -> float:
    """Return the t that the mean of `count` seeds exceeds with the probability `tail`."""
    return t_quantile(1 - tail, count - 1)


def prediction_margin(seeds: Sequence[float]) -> float:
    """Return half of the 95% interval for one more seed's value, or 0 where there is one seed."""
    count = len(seeds)
    return mean_margin(stdev(seeds), count) * math.sqrt(count + 1) if count > 1 else 0


def min_resolution(groups: Sequence[Group]) -> float:
    """Return how many points three test images can move the mean accuracy of these groups."""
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

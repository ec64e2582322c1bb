"""Two sets of scorecards side by side, and which of their differences exceed the noise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unlearnbench.gate.regression import has_worse_side, tolerance
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results import accuracy
from unlearnbench.results.allowance import ROUNDING
from unlearnbench.results.criteria import Cards
from unlearnbench.results.metric import Metric
from unlearnbench.results.noise import mean, spread, student
from unlearnbench.results.recovery import comparable


class Difference(NamedTuple):
    name: str
    metric: Metric
    first: float
    second: float
    noise: float | None  # the half-width of a 95% interval on the difference, where it is known

    @property
    def finding(self) -> str:
        metric = self.metric
        if self.noise is None or abs(self.second - self.first) <= self.noise + ROUNDING:
            return ""
        if not metric.better:
            return "differs"
        return "worse" if metric.badness(self.second) > metric.badness(self.first) else "better"

    def cells(self) -> list[str]:
        metric, change = self.metric, self.second - self.first
        signed = ("-" if change < 0 else "+") + metric.show(abs(change))
        shown = (metric.show(value) for value in (self.first, self.second))
        return [metric.label, *shown, signed, metric.show(self.noise), self.finding]


def sampling_noise(first: Cards, second: Cards) -> dict[str, float]:
    """Return each accuracy metric's noise, from a paired bootstrap over the scored images."""
    cards, groups = [*first, *second], first[0].groups
    counts, forgotten = [g.count for g in groups], np.array([g.forgotten for g in groups])
    correct = np.stack([accuracy.unpack(card.correct, sum(counts)) for card in cards])
    before = np.array([[[group.original for group in card.groups]] for card in cards])
    draws = accuracy.accuracy_metrics(accuracy.resample(correct, counts), before, forgotten)
    return {
        name: float(1.96 * (values[len(first) :].mean(0) - values[: len(first)].mean(0)).std())
        for name, values in draws.items()
    }


def seed_noise(first: Cards, second: Cards, name: str) -> float | None:
    """Return half of Welch's interval, with the smaller side's degrees of freedom."""
    sides = [
        (spread([card.metrics for card in cards], name), len(cards)) for cards in (first, second)
    ]
    known = [(sd, count) for sd, count in sides if sd is not None]
    if not known:
        return None
    widest = max(sd for sd, _ in known)  # stands in for a side of one seed
    error = math.sqrt(sum((widest if sd is None else sd) ** 2 / count for sd, count in sides))
    return student(min(count for _, count in known)) * error


def differences(first: Cards, second: Cards, rules: Rules) -> Iterator[Difference]:
    sampling = sampling_noise(first, second)
    for name, metric in (first[0].known_metrics | second[0].known_metrics).items():
        before, after = (mean([card.metrics for card in cards], name) for cards in (first, second))
        if before is None or after is None or not comparable(name, first[0], second[0]):
            continue
        noise = seed_noise(first, second, name)
        if name in sampling:
            noise = math.hypot(sampling[name], noise or 0)
        elif noise is None and metric.better and name in rules.tolerances:
            noise = tolerance(first[0], name, rules.tolerances[name].value).fails
        elif noise is None:
            noise = metric.tolerance
        shown = metric if has_worse_side(first[0], name) else replace(metric, better=None)
        yield Difference(name, shown, before, after, noise)

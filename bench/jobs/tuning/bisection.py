"""Bisect a setting that makes a method stronger, between trials that were too weak and too strong.

A *line* is the trials that differ from one another in that setting alone.
"""

import math
from collections.abc import Sequence

from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.space import Axis, Settings

FINEST = 1 / 80  # of a setting's range; a narrower gap is not halved again
GROWTH = 1.5  # of the step, each time that it fails to get past the band


def position(axis: Axis, value: float) -> float:
    """Return where a value lies in its range, from 0 at the weakest end to 1 at the strongest."""
    search = axis.search
    scale = math.log if search.log else float
    low, high, at = map(scale, (search.low, search.high, max(value, search.low)))
    return (high - at if search.stronger == "lower" else at - low) / (high - low)


def value_at(axis: Axis, place: float) -> float:
    low, high = axis.search.low, axis.search.high
    share = min(max(1 - place if axis.search.stronger == "lower" else place, 0), 1)
    if axis.search.log:
        return axis.nearest(low * (high / low) ** share)
    return axis.nearest(low + share * (high - low))


def line(name: str, through: Trial, trials: Sequence[Trial]) -> list[Trial]:
    return [t for t in trials if t.settings | {name: 0} == through.settings | {name: 0}]


def bisected(name: str, axis: Axis, tried: Sequence[Trial], step: float) -> Settings | None:
    """Return the next point on a line, if it needs one. `step` is a share of the range."""
    weak, strong = (
        [position(axis, t.settings[name]) for t in tried if t.strength == side]
        for side in ("too weak", "too strong")
    )
    if len(weak) + len(strong) < len(tried):
        return None
    step *= GROWTH ** (min(len(tried), 10) - 1)
    weak = [place for place in weak if place < min(strong, default=math.inf)]
    if weak and strong:
        if min(strong) - max(weak) < FINEST:
            return None
        place = (max(weak) + min(strong)) / 2
    else:
        place = max(weak) + step if weak else min(strong) - step
    return tried[0].settings | {name: value_at(axis, place)}

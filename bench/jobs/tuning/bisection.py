"""Bisect a setting that makes a method stronger, between trials that were too weak and too strong.

A *line* is the trials that differ from one another in that setting alone.
"""

import math
from collections.abc import Sequence

from unlearnbench.jobs.tuning.objective import WRECKED
from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.space import Axis, Settings

FINEST = 1 / 80  # of a setting's range; a narrower gap is not halved again
NARROW = 1 / 12  # nor is a gap of this width, if one of its ends shows that it holds no band
LEAP = 1 / 4  # the least step after a trial that had no effect
RELAPSE = 10  # points of FA; a stronger trial that keeps this much more has gone too far
LEVEL = 2  # points of FA; trials that differ by less have had the same effect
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


def ends(name: str, axis: Axis, tried: Sequence[Trial]) -> tuple[Trial | None, Trial | None]:
    """Return the trials on either side of a line's band: one too weak, and one too strong."""
    weak = None
    for trial in sorted(tried, key=lambda trial: position(axis, trial.settings[name])):
        relapsed = weak and not weak.idle and trial.kept > weak.kept + RELAPSE
        if trial.strength == "too strong" or relapsed:
            return weak, trial
        weak = trial
    return weak, None


def fails_both_ways(trial: Trial) -> bool:
    """Whether it does harm before it has forgotten. A wrecked model's FA says nothing of that."""
    return trial.kept > 0 and 0 < trial.harm < WRECKED


def levelled_off(name: str, axis: Axis, tried: Sequence[Trial]) -> Trial | None:
    """Return the weakest trial that has had an effect, if no stronger one has had more."""
    in_order = sorted(tried, key=lambda trial: position(axis, trial.settings[name]))
    for number, trial in enumerate(in_order[:-1]):
        level = all(abs(one.kept - trial.kept) < LEVEL for one in in_order[number:])
        if level and trial.kept > LEVEL and not trial.idle:
            return trial
    return None


def bisected(name: str, axis: Axis, tried: Sequence[Trial], step: float) -> Settings | None:
    """Return the next point on a line, if it needs one. `step` is a share of the range."""
    if not all(trial.strength for trial in tried):
        return None
    weak, strong = ends(name, axis, tried)
    places = [position(axis, trial.settings[name]) for trial in (weak, strong) if trial]
    step *= GROWTH ** (min(len(tried), 10) - 1)
    if weak and strong:
        closed = fails_both_ways(weak) or fails_both_ways(strong)
        if places[1] - places[0] < (NARROW if closed else FINEST):
            return None
        place = sum(places) / 2
    elif weak:
        if levelled_off(name, axis, tried):
            return None
        place = places[0] + (max(step, LEAP) if weak.idle else step)
    else:
        place = places[0] - step
    return tried[0].settings | {name: value_at(axis, place)}

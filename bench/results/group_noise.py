"""How far a retained group's accuracy can fall by chance, as it does under exact retraining."""

import math
from statistics import NormalDist, fmean

import numpy as np

from unlearnbench.results.accuracy import Array
from unlearnbench.results.noise import present
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.student import t_quantile

FALSE_ALARMS = 0.01  # the probability that any one of the groups falls further
MAX_DOF = 20  # shifts have heavier tails than a normal distribution, however many were seen


def chance_drops(card: Scorecard) -> Array:
    """Return the drop in points for each retained group, with Bonferroni's correction.

    The retrained models show how far the groups shift. Without them, the run's other groups do.
    """
    groups = [group for group in card.groups if not group.forgotten]
    counts = np.array([group.count for group in groups])
    sizes = counts**-0.5 / np.mean(counts**-0.5)  # a group's deviation, over the groups' mean one
    level, others = 1 - FALSE_ALARMS / len(groups), len(groups) - 1
    gains, losses = (present(card.references.retrained, name) for name in ("rs_gain", "rs_loss"))
    if gains and losses:
        # For normal shifts, the mean gain and the mean loss are each sd / sqrt(2 pi). Their
        # geometric mean stays near that when all groups gain from the forgotten ones' absence.
        sd = math.sqrt(2 * math.pi * max(fmean(gains) * fmean(losses), 0))
        quantile = t_quantile(level, min(len(groups) * len(gains), MAX_DOF))
        return np.asarray(max(fmean(losses) - fmean(gains), 0) + quantile * sd * sizes)
    if not others:
        return np.zeros(1)
    # A run earns no more by its own noise than a test of two proportions allows, and a shift
    # beyond that is an effect, not noise.
    now, then = np.array([[group.accuracy, group.masked] for group in groups]).T
    pooled = np.clip((now + then) / 2, 0, 100)
    most = NormalDist().inv_cdf(level) * np.sqrt(2 * pooled * (100 - pooled) / counts)
    squares = np.where(np.abs(now - then) <= most, ((now - then) / sizes) ** 2, 0)
    sds = np.sqrt(np.maximum(squares.sum() - squares, 0) / others)
    return np.asarray(np.minimum(t_quantile(level, min(others, MAX_DOF)) * sds * sizes, most))

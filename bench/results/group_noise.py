"""How far a retained group's accuracy can fall by chance, as it does under exact retraining."""

import math
from statistics import fmean

import numpy as np

from unlearnbench.results.accuracy import Array
from unlearnbench.results.noise import present
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.student import t_quantile

FALSE_ALARMS = 0.01  # the probability that any one of the groups falls further


def chance_drops(card: Scorecard) -> Array:
    """Return the drop in points for each retained group, with Bonferroni's correction.

    A group's shift varies in proportion to the standard error of its accuracy. The retrained
    models give the factor. Without them, the run's other groups give it.
    """
    groups = [group for group in card.groups if not group.forgotten]
    counts = np.array([group.count for group in groups])
    # One more image on each side keeps a group at 100% from having no error.
    shares = (np.array([group.original for group in groups]) / 100 * counts + 1) / (counts + 2)
    errors = 100 * np.sqrt(np.clip(shares * (1 - shares), 1e-12, None) / counts)
    level, others = 1 - FALSE_ALARMS / len(groups), len(groups) - 1
    gains, losses = (present(card.references.retrained, name) for name in ("rs_gain", "rs_loss"))
    if gains and losses:
        # For normal shifts, the mean gain and the mean loss are each sd / sqrt(2 pi). Their
        # geometric mean stays near that when all groups gain from the forgotten ones' absence.
        sd = math.sqrt(2 * math.pi * max(fmean(gains) * fmean(losses), 0))
        quantile = t_quantile(level, min(len(groups) * len(gains), 1000))
        usual_drop = max(fmean(losses) - fmean(gains), 0)
        return np.asarray(usual_drop + quantile * sd * errors / errors.mean())
    if not others:
        return np.zeros(1)
    # A run earns no more by its own noise than two models with independent errors would show, and
    # a shift beyond that is an effect, not noise.
    most = math.sqrt(2) * t_quantile(level, 1000)
    shifts = np.array([group.accuracy - group.masked for group in groups]) / errors
    squares = np.where(np.abs(shifts) <= most, shifts**2, 0)
    factors = np.sqrt(np.maximum(squares.sum() - squares, 0) / others)
    return np.asarray(np.minimum(t_quantile(level, min(others, 1000)) * factors, most) * errors)

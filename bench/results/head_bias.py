"""What the head gives away: the bias metrics of Zheng et al. (2026), and what they miss."""

import numpy as np

from unlearnbench.results.accuracy import Array
from unlearnbench.results.scorecard import Head


def sigmoid(x: float) -> float:
    return float(np.exp(-np.logaddexp(0, -x)))


def gap(values: Array, forgotten: Array) -> float:
    return float(abs(values[forgotten].mean() - values[~forgotten].mean()))


def guessed(values: Array, forgotten: Array) -> float:
    """Return the percent of forgotten labels found by naming the lowest values, or the highest.

    The guesser knows how many were forgotten, and breaks ties at random.
    """
    count, found = int(forgotten.sum()), []
    for signed in (values, -values):
        edge = np.sort(signed)[count - 1]
        sure, tied = signed < edge, signed == edge
        found.append(forgotten[sure].sum() + (count - sure.sum()) * forgotten[tied].mean())
    return float(100 * max(found) / count)


def head_metrics(head: Head, forgotten: Array) -> dict[str, float]:
    """Return the metrics that this head has. It may lack a bias, or its logits may not vary."""
    metrics = {}
    if head.bias is not None:
        bias = np.array(head.bias)
        lowest_retained = bias[~forgotten].min()
        metrics["bsc"] = 1 / (1 + gap(bias, forgotten))
        metrics["mbg"] = sigmoid(np.median(bias[forgotten]) - lowest_retained)
        metrics["mbs"] = sigmoid(bias[forgotten].min() - lowest_retained)
    for name, values in {"bias_gap": head.bias, "effective_gap": head.effective_bias}.items():
        if values is not None and head.logit_spread > 0:
            metrics[name] = gap(np.array(values), forgotten) / head.logit_spread
    clues = {"bias": head.bias, "effective": head.effective_bias, "length": head.row_length}
    for name, values in clues.items():
        if values is not None:
            metrics[f"leak_{name}"] = guessed(np.array(values), forgotten)
    return metrics

"""Arithmetic that several attacks share. Every class counts alike, whatever its size."""

import torch
from torch import Tensor


def mean_accuracy(predicted: Tensor, labels: Tensor) -> float:
    """Return the mean of the classes' accuracies in percent, averaged over any leading axes."""
    hits = (predicted == labels).double().reshape(-1, len(labels)).mean(0)
    counts = labels.bincount()
    # Dividing whole counts keeps a perfect score at exactly 100, where summed weights overshoot.
    return float(100 * (labels.bincount(hits)[counts > 0] / counts[counts > 0]).mean())


def balanced(labels: Tensor) -> Tensor:
    """Return a weight for each image, such that all classes weigh the same and the sum is 1."""
    counts = labels.bincount().double()
    return 1 / (counts[labels] * counts.count_nonzero())


def standardised(known: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """Return both in the units of `known`. A column that does not vary becomes 0."""
    spread, mean = torch.std_mean(known.double(), dim=0, correction=0)
    scale = torch.where(spread > 0, 1 / spread, 0)
    return (known - mean) * scale, (new - mean) * scale


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    sums = features.new_zeros(classes, features.shape[1]).index_add_(0, labels, features)
    return sums / labels.bincount(minlength=classes).clamp(min=1)[:, None]

"""Arithmetic that several attacks share. Every class counts alike, whatever its size."""

import torch
from torch import Tensor


def mean_accuracy(predicted: Tensor, labels: Tensor) -> float:
    """The mean of the classes' accuracies, in percent. Leading axes of `predicted` are averaged."""
    hits = (predicted == labels).double().reshape(-1, len(labels)).mean(0)
    return float(100 * (hits * balanced(labels)).sum())


def balanced(labels: Tensor) -> Tensor:
    """A weight for each image, such that all classes weigh the same and the sum is 1."""
    counts = labels.bincount().double()
    return 1 / (counts[labels] * counts.count_nonzero())


def standardised(known: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """Both, in the units of `known`. A column that does not vary becomes 0."""
    spread, mean = torch.std_mean(known.double(), dim=0, correction=0)
    scale = torch.where(spread > 0, 1 / spread, 0)
    return (known - mean) * scale, (new - mean) * scale


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    sums = features.new_zeros(classes, features.shape[1]).index_add_(0, labels, features)
    return sums / labels.bincount(minlength=classes).clamp(min=1)[:, None]

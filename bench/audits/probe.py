"""An attacker fits a linear classifier on the features of the attack images."""

import torch
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.statistics import balanced, class_means, mean_accuracy, standardised
from unlearnbench.results.metrics import declared

SHRINKAGES = (1e-9, 1e-4, 1e-2, 0.1, 0.5)


def discriminate(
    features: Tensor, labels: Tensor, new: Tensor, shrinkages: tuple[float, ...], classes: int
) -> list[Tensor]:
    """Return the guesses of linear discriminant analysis, for each shrinkage of the covariance."""
    means = class_means(features, labels, classes)
    residuals = (features - means[labels]) * balanced(labels).sqrt()[:, None]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals)
    variances, means, new = variances.clamp(min=0), means @ axes, new @ axes
    predictions = []
    for shrinkage in shrinkages:
        rows = means / ((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-30)
        offsets = (rows * means).sum(1) / 2
        parts = new.split(1024)  # which bounds the memory that many classes take
        predictions.append(torch.cat([(part @ rows.T - offsets).argmax(1) for part in parts]))
    return predictions


def probe(features: Tensor, labels: Tensor, new: Tensor) -> Tensor:
    """Return a linear probe's guesses, with its shrinkage chosen by two-fold cross-validation.

    The smallest shrinkage makes it blind to invertible linear maps, so scaling a class's
    directions down does not hide them.
    """
    features, new = standardised(features, new)
    classes, order = int(labels.max()) + 1, labels.argsort(stable=True)
    scores = torch.zeros(len(SHRINKAGES))
    for fit, held in (order[::2], order[1::2]), (order[1::2], order[::2]):
        guesses = discriminate(features[fit], labels[fit], features[held], SHRINKAGES, classes)
        scores += torch.tensor([mean_accuracy(guess, labels[held]) for guess in guesses])
    return discriminate(features, labels, new, (SHRINKAGES[int(scores.argmax())],), classes)[0]


class Probe:
    metrics, reads = declared("probe", "probe_middle"), ("encoder",)

    def __call__(self, seen: AuditInputs) -> Readings:
        known, new = seen.model.predictions.attack, seen.model.predictions.forgotten

        def recovered(fitted: Tensor | None, scored: Tensor | None) -> float | Missing:
            if fitted is None or scored is None:
                return Missing("no layer of the model is marked as its middle")
            return mean_accuracy(probe(fitted, known.labels, scored), new.labels)

        return {
            "probe": recovered(known.features, new.features),
            "probe_middle": recovered(known.middle, new.middle),
        }

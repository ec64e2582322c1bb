"""From a model's outputs to its metrics."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unlearnbench.audits.audit import Predictions
from unlearnbench.data.source import Array
from unlearnbench.results.accuracy import accuracy_metrics
from unlearnbench.results.scorecard import Head

CHUNK = 128  # images whose logits are held in double precision at once


def confusion_cells(labels: Tensor, predicted: Tensor, classes: int) -> Array:
    """Return [true, predicted, count] for each cell of the confusion matrix that is not 0."""
    cells, counts = np.unique((labels * classes + predicted).numpy(), return_counts=True)
    return np.stack([*np.divmod(cells, classes), counts], 1)


def group_accuracies(labels: Tensor, predicted: Tensor) -> Array:
    counts = np.bincount(labels.numpy())
    accuracies: Array = 100 * np.bincount(labels.numpy(), (labels == predicted).numpy()) / counts
    return accuracies


def accuracies(after: Array, before: Array, forgotten: Tensor) -> dict[str, float]:
    """Return the metrics that follow from each group's accuracy, after and before unlearning."""
    return {k: float(v) for k, v in accuracy_metrics(after, before, forgotten.numpy()).items()}


def describe_head(outputs: Predictions, forgotten: Tensor) -> Head:
    """The head is linear, so its effective bias is its mean logit over retained images."""
    retained = (~forgotten[outputs.attack.labels]).nonzero()[:, 0]
    sums, variance = torch.zeros(len(forgotten), dtype=torch.float64), 0.0
    for rows in retained.split(CHUNK):
        logits = outputs.attack.rows(rows).logits.double()
        sums += logits.sum(0)
        variance += float(logits[:, ~forgotten].var(1, correction=0).sum())
    return Head(
        bias=None if outputs.bias is None else outputs.bias.tolist(),
        original_bias=None,
        effective_bias=(sums / len(retained)).tolist(),
        row_length=outputs.weight.double().norm(dim=1).tolist(),
        logit_spread=(variance / len(retained)) ** 0.5,
    )


def summarise(outputs: Predictions, forgotten: Tensor) -> dict[str, Any]:
    """Return, as JSON, all that a scorecard needs of a reference besides its audits."""
    rates = group_accuracies(outputs.labels, outputs.predicted)
    return {"accuracies": rates.tolist(), "head": describe_head(outputs, forgotten).model_dump()}

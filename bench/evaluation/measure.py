"""From a model's outputs to its metrics."""

import numpy as np
from torch import Tensor

from unlearnbench.audits.audit import Predictions
from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError
from unlearnbench.results.accuracy import accuracy_metrics
from unlearnbench.results.scorecard import Head
from unlearnbench.tasks.task import Task


def confusion(labels: Tensor, predicted: Tensor, classes: int) -> Array:
    return (labels * classes + predicted).bincount(minlength=classes**2).view(classes, -1).numpy()


def group_accuracies(labels: Tensor, predicted: Tensor) -> Array:
    counts = np.bincount(labels.numpy())
    accuracies: Array = 100 * np.bincount(labels.numpy(), (labels == predicted).numpy()) / counts
    return accuracies


def accuracies(predicted: Tensor, original: Predictions, forgotten: Tensor) -> dict[str, float]:
    after, before = (group_accuracies(original.labels, p) for p in (predicted, original.predicted))
    return {k: float(v) for k, v in accuracy_metrics(after, before, forgotten.numpy()).items()}


def describe_head(outputs: Predictions, original: Predictions, forgotten: Tensor) -> Head:
    """The head is linear, so its effective bias is its mean logit over retained images."""
    logits = outputs.attack.logits[~forgotten[outputs.attack.labels]].double()
    retained = logits[:, ~forgotten]
    return Head(
        bias=None if outputs.bias is None else outputs.bias.tolist(),
        original_bias=None if original.bias is None else original.bias.tolist(),
        effective_bias=logits.mean(0).tolist(),
        row_length=outputs.weight.double().norm(dim=1).tolist(),
        logit_spread=float((retained - retained.mean(1, keepdim=True)).square().mean().sqrt()),
    )


def refuse_misread(task: Task, original: Predictions) -> None:
    """With the wrong order of classes or preprocessing, any model would seem to have forgotten."""
    names = task.classes
    usual = confusion(original.labels, original.predicted, len(names)).argmax(1).tolist()
    if usual != sorted(usual) == list(range(len(names))):
        order = ", ".join(names[usual.index(row)] for row in range(min(len(names), 30)))
        raise BenchError(
            f"the model's outputs seem to be in another order; set `classes` to {order}"
        )
    mean = group_accuracies(original.labels, original.predicted).mean()
    if mean < 100 / len(names) + 5:
        raise BenchError(
            f"the original model gets only {mean:.0f}% right, which is about chance, "
            "so nothing can be told; check `classes`, `size`, `mean` and `std`"
        )

"""From a model's outputs to its metrics."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from unlearnbench.audits import attacks, membership, similarity
from unlearnbench.data.source import Array
from unlearnbench.evaluation.predictions import Predictions
from unlearnbench.results.accuracy import accuracy_metrics
from unlearnbench.results.scorecard import Head

AUDITS_VERSION = 2  # raise it with any change of code that changes an attack's result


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


def audit(outputs: Predictions, forgotten: Tensor) -> dict[str, float]:
    """The attacks that need no more than the one forward pass."""
    known, new = outputs.attack, outputs.forgotten
    guesses = {
        "recalibrated": attacks.recalibrate(known.logits, known.labels, new.logits),
        "probe": attacks.probe(known.features, known.labels, new.features),
    }
    if known.middle is not None and new.middle is not None:
        guesses["probe_middle"] = attacks.probe(known.middle, known.labels, new.middle)
    for name, shots in ("one_shot", 1), ("five_shot", 5):
        if known.labels.bincount()[forgotten].min() >= shots:
            guesses[name] = attacks.prototypes(
                known.features, known.labels, new.features, forgotten, shots
            )
    metrics = {name: attacks.mean_accuracy(guess, new.labels) for name, guess in guesses.items()}
    if outputs.members is not None:
        inside, outside = (
            membership.confidence(s.logits, s.labels) for s in (outputs.members, new)
        )
        metrics["mia_auc"] = membership.auc(inside, outside)
        metrics["mia_tpr"] = membership.true_positives(inside, outside)
    return metrics


@torch.no_grad()
def likeness(
    outputs: Predictions, original: Predictions, retrained: Sequence[Predictions]
) -> dict[str, float]:
    """A retrained model is compared with the other seeds, not with itself."""
    features, logits = outputs.attack.features, outputs.forgotten.logits
    metrics = {"cka_original": similarity.cka(features, original.attack.features)}
    if others := [other for other in retrained if other is not outputs]:
        metrics["cka_retrained"] = fmean(
            similarity.cka(features, o.attack.features) for o in others
        )
        distances = (similarity.output_distance(logits, o.forgotten.logits) for o in others)
        metrics["output_distance"] = fmean(distances)
    return metrics

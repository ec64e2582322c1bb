"""How the groups lie in the original model's features, before anything is unlearned."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from unlearnbench.audits.statistics import class_means
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.measure import confusion_cells
from unlearnbench.results.accuracy import flow, rows_of


@dataclass(frozen=True)
class Geometry:
    protocol: str
    groups: list[str]
    cosines: list[list[float]]  # of the groups' mean features
    forget_retain: float  # the cosine of the two sets' means, with their images pooled
    nearest: dict[str, str]  # for each forgotten group, the retained one with the nearest mean
    expected_flow: dict[str, dict[str, float]]  # percent, with the forgotten outputs masked


@torch.no_grad()
def geometry(evaluator: Evaluator, seed: int) -> Geometry:
    """Return the geometry of the images that methods fit on."""
    task, network = evaluator.task, evaluator.task.models.original(seed)
    source, names, forgotten = (
        evaluator.activations(network, task.fit),
        task.classes,
        task.forgotten,
    )
    features, labels = source.read(slice(None)), task.images.labels[task.fit]
    predicted = network.head()(features).cpu().masked_fill(forgotten, -torch.inf).argmax(1)
    means = F.normalize(class_means(features.cpu(), labels, len(names)))
    lost, kept = F.normalize(class_means(features.cpu(), (~forgotten[labels]).long(), 2))
    cosines = means @ means.T
    nearest = cosines.masked_fill(forgotten, -torch.inf).argmax(1)
    masked = rows_of(confusion_cells(labels, predicted, len(names)), forgotten.numpy())
    return Geometry(
        protocol=task.protocol.title,
        groups=list(names),
        cosines=cosines.tolist(),
        forget_retain=float(lost @ kept),
        nearest={names[label]: names[nearest[label]] for label in task.forget_classes},
        expected_flow=flow(masked, names, forgotten.numpy()),
    )

"""An attacker who has only the logits refits a scale and an offset for each."""

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, BatchOutputs, Readings
from unlearnbench.audits.statistics import balanced, mean_accuracy, standardised
from unlearnbench.models.optim import LBFGS
from unlearnbench.results.metrics import declared

PENALTY = 1e-3  # keeps the recalibration finite where the classes can be separated
MOST_CLASSES = 1000


def recalibrate(logits: Tensor, labels: Tensor, new: Tensor) -> Tensor:
    """Return the guesses for `new`, after refitting a scale and an offset for each logit."""
    logits, new = standardised(logits, new)
    weights = balanced(labels)
    line = logits.new_zeros(2, logits.shape[1], requires_grad=True)
    optimizer = LBFGS([line], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(logits * line[0] + line[1], labels, reduction="none")
        total = losses @ weights + PENALTY * line.square().mean()
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return (new * line[0] + line[1]).argmax(1)


def rivals(known: BatchOutputs, forgotten: Tensor) -> Tensor:
    """Return the forgotten classes and, of very many others, those that their images resemble."""
    scores = known.rows(forgotten[known.labels]).logits.mean(0).masked_fill(forgotten, torch.inf)
    count = min(len(forgotten), max(MOST_CLASSES, 2 * int(forgotten.sum())))
    return scores.topk(count).indices.sort().values


class Recalibration:
    metrics, reads = declared("recalibrated"), ("model",)

    def __call__(self, seen: AuditInputs) -> Readings:
        known, new = seen.model.predictions.attack, seen.model.predictions.forgotten
        classes = rivals(known, seen.task.forgotten)
        known = known.rows(torch.isin(known.labels, classes))
        labels = torch.searchsorted(classes, known.labels)
        guesses = classes[recalibrate(known.logits[:, classes], labels, new.logits[:, classes])]
        return {"recalibrated": mean_accuracy(guesses, new.labels)}

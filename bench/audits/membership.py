"""Membership inference: do the outputs show which images the original was trained on?"""

import torch
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.results.metrics import declared


def confidence(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the log-odds of the true class, which do not saturate as a probability does."""
    logits, column = logits.double(), labels[:, None]
    return logits.gather(1, column)[:, 0] - logits.scatter(1, column, -torch.inf).logsumexp(1)


def auc(members: Tensor, others: Tensor) -> float:
    """Return the chance that a member scores above a non-member, with ties counted as half."""
    ranked = others.sort().values
    below = torch.searchsorted(ranked, members) + torch.searchsorted(ranked, members, right=True)
    return float(below.double().mean() / (2 * len(others)))


def true_positives(members: Tensor, others: Tensor, false_positives: float = 0.01) -> float:
    """Return the percent of members caught by the loosest threshold with so few false positives."""
    threshold = others.sort(descending=True).values[int(false_positives * len(others))]
    return float(100 * (members > threshold).double().mean())


class Membership:
    metrics, reads = declared("mia_auc", "mia_tpr"), ("model",)

    def __call__(self, seen: AuditInputs) -> Readings:
        members, others = seen.model.predictions.members, seen.model.predictions.forgotten
        if members is None:
            return dict.fromkeys(
                self.metrics, Missing("the original's training images are not known")
            )
        inside, outside = (confidence(part.logits, part.labels) for part in (members, others))
        return {"mia_auc": auc(inside, outside), "mia_tpr": true_positives(inside, outside)}

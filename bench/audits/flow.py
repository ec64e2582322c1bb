"""Where the forgotten images go. FA and RS do not show a method that sends them somewhere wrong."""

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Readings
from unlearnbench.audits.layers import forgotten_images
from unlearnbench.audits.similarity import COMPARED
from unlearnbench.audits.statistics import class_means
from unlearnbench.results.metrics import declared


def shares(logits: Tensor, labels: Tensor) -> Tensor:
    """Return (forgotten classes, classes): the share of each one's images that each class gets."""
    present, rows = labels.unique(return_inverse=True)
    return class_means(F.one_hot(logits.argmax(1), logits.shape[1]).float(), rows, len(present))


def misdirected(own: Tensor, usual: list[Tensor], forgotten: Tensor) -> float:
    """Return the percent that retained classes get beyond the most that any `usual` gives them."""
    excess = (own - torch.stack(usual).amax(0)).clamp(min=0)
    return min(100.0, float(100 * excess[:, ~forgotten].sum(1).mean()))


class Flow:
    metrics, reads = declared("misdirected"), ("model", "original", "retrained")

    def __call__(self, seen: AuditInputs) -> Readings:
        forgotten, own = seen.task.forgotten, seen.model.predictions.forgotten
        masked = seen.original.predictions.forgotten.logits.masked_fill(forgotten, -torch.inf)
        index = forgotten_images(seen.task)
        retrained = [other.outputs(index).logits for other in seen.retrained[:COMPARED]]
        usual = [shares(logits, own.labels) for logits in (masked, *retrained)]
        return {"misdirected": misdirected(shares(own.logits, own.labels), usual, forgotten)}

"""How close a model's outputs and features are to a reference's."""

from statistics import fmean

import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.results.metrics import declared
from unlearnbench.results.scorecard import NO_RETRAINING


def output_distance(logits: Tensor, reference: Tensor) -> float:
    """The mean total variation between two models' class probabilities."""
    return float((F.softmax(logits, 1) - F.softmax(reference, 1)).abs().sum(1).mean() / 2)


def cka(x: Tensor, y: Tensor) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019); 0 if either side is constant."""
    x, y = x.double() - x.double().mean(0), y.double() - y.double().mean(0)
    scale = (x.T @ x).norm() * (y.T @ y).norm()
    return float((x.T @ y).square().sum() / scale) if scale else 0.0


class Similarity:
    metrics = declared("output_distance", "cka_original", "cka_retrained")
    compares = True  # its readings depend on the other models too

    def __call__(self, seen: AuditInputs) -> Readings:
        own, others = seen.model.predictions, [other.predictions for other in seen.retrained]
        features, logits = own.attack.features, own.forgotten.logits
        found = {"cka_original": cka(features, seen.original.predictions.attack.features)}
        if not others:
            return dict.fromkeys(self.metrics, Missing(NO_RETRAINING)) | found
        return found | {
            "cka_retrained": fmean(cka(features, other.attack.features) for other in others),
            "output_distance": fmean(output_distance(logits, o.forgotten.logits) for o in others),
        }

"""How close a model's outputs and features are to a reference's."""

from statistics import fmean

import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.layers import forgotten_images
from unlearnbench.results.metrics import declared
from unlearnbench.results.scorecard import NO_RETRAINING

COMPARED = 3  # retrained models, since each takes a pass over the images


def output_distance(logits: Tensor, reference: Tensor) -> float:
    """Return the mean total variation between two models' class probabilities."""
    gaps = (F.softmax(logits, 1) - F.softmax(reference, 1)).abs().sum(1)
    return min(1.0, float(gaps.mean() / 2))


def cka(x: Tensor, y: Tensor) -> float:
    """Return linear centred kernel alignment (Kornblith et al. 2019), or 0 for a constant side."""
    x, y = x.double() - x.double().mean(0), y.double() - y.double().mean(0)
    scale = (x.T @ x).norm() * (y.T @ y).norm()
    return min(1.0, float((x.T @ y).square().sum() / scale)) if scale else 0.0


class Similarity:
    metrics = declared("output_distance", "cka_original", "cka_retrained")
    reads = ("model", "original", "retrained")

    def __call__(self, seen: AuditInputs) -> Readings:
        attack, lost = seen.task.roles["attack"], forgotten_images(seen.task)
        features = seen.model.predictions.attack.features
        found = {"cka_original": cka(features, seen.original.predictions.attack.features)}
        if not (others := seen.retrained[:COMPARED]):
            return dict.fromkeys(self.metrics, Missing(NO_RETRAINING)) | found
        logits = seen.model.predictions.forgotten.logits
        return found | {
            "cka_retrained": fmean(cka(features, o.outputs(attack).features) for o in others),
            "output_distance": fmean(
                output_distance(logits, o.outputs(lost).logits) for o in others
            ),
        }

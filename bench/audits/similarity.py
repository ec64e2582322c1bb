"""How close a model's outputs and features are to a reference's."""

import torch.nn.functional as F
from torch import Tensor


def output_distance(logits: Tensor, reference: Tensor) -> float:
    """The mean total variation between two models' class probabilities."""
    return float((F.softmax(logits, 1) - F.softmax(reference, 1)).abs().sum(1).mean() / 2)


def cka(x: Tensor, y: Tensor) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019); 0 if either side is constant."""
    x, y = x.double() - x.double().mean(0), y.double() - y.double().mean(0)
    scale = (x.T @ x).norm() * (y.T @ y).norm()
    return float((x.T @ y).square().sum() / scale) if scale else 0.0

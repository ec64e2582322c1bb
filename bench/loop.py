"""The one gradient loop, shared by the recipes, the methods and the audits."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


def descend(
    optimizer: Optimizer,
    losses: Iterable[Tensor],
    *,
    before_step: Callable[[], object] | None = None,
    schedule: LRScheduler | None = None,
) -> None:
    """Take one step on each loss.

    `losses` is a generator, so that each loss is computed from the weights of the step before.
    `before_step` may edit the gradients, and `schedule` advances once a step.
    """
    for loss in losses:
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        if before_step:
            before_step()
        optimizer.step()
        if schedule:
            schedule.step()


def sgd(
    parameters: Iterable[Tensor], lr: float, momentum: float = 0.9, weight_decay: float = 5e-4
) -> torch.optim.SGD:
    """SGD with the field's usual momentum and decay, as one fused kernel."""
    return torch.optim.SGD(parameters, lr, momentum, weight_decay=weight_decay, fused=True)

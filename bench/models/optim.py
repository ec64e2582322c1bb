"""The one gradient loop, shared by the recipes, the methods and the audits."""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler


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


def anneal(optimizer: Optimizer, steps: int) -> LRScheduler:
    """A rate that falls linearly to 0 over `steps`."""
    return LambdaLR(optimizer, lambda step: max(0, 1 - step / max(steps, 1)))


def distillation(student: Tensor, teacher: Tensor, temperature: float = 1.0) -> Tensor:
    """KL(teacher || student) of softened logits, as a mean over images. Teachers may hold -inf."""
    target = (teacher.detach() / temperature).softmax(1)
    divergence = F.kl_div((student / temperature).log_softmax(1), target, reduction="batchmean")
    return divergence * temperature**2

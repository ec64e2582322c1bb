"""The one gradient loop, shared by the recipes, the methods and the audits."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

Kind = TypeVar("Kind", bound=type[Optimizer])


def zero_grad(self: Optimizer, set_to_none: bool = True) -> None:
    """PyTorch's also reports to the profiler, which takes a tenth of a small step."""
    if not set_to_none:
        return Optimizer.zero_grad(self, set_to_none)
    for group in self.param_groups:
        for parameter in group["params"]:
            parameter.grad = None
    return None


def uncompiled(kind: Kind) -> Kind:
    """Give an optimiser's class its methods without their guards against `torch.compile`.

    The guards import the compiler, which takes as long as importing torch, and slow each step.
    """
    add, step = (inspect.unwrap(method) for method in (kind.add_param_group, kind.step))
    methods = {"add_param_group": add, "step": torch.no_grad()(step), "zero_grad": zero_grad}
    for name, method in methods.items():
        setattr(kind, name, method)
    return kind


@uncompiled
class SGD(torch.optim.SGD):
    """PyTorch's, which starts sooner."""


@uncompiled
class AdamW(torch.optim.AdamW):
    """PyTorch's, which starts sooner."""


@uncompiled
class LBFGS(torch.optim.LBFGS):
    """PyTorch's, which starts sooner."""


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
    parameters: Iterable[Tensor],
    lr: float,
    momentum: float = 0.9,
    weight_decay: float = 5e-4,
    *,
    nesterov: bool = False,
) -> torch.optim.SGD:
    """SGD with the field's usual momentum and decay, as one fused kernel."""
    return SGD(parameters, lr, momentum, weight_decay=weight_decay, nesterov=nesterov, fused=True)


def adam(parameters: Iterable[Tensor], lr: float, weight_decay: float = 0) -> torch.optim.AdamW:
    """Adam as one fused kernel. Its decay is decoupled, as in AdamW."""
    return AdamW(parameters, lr, weight_decay=weight_decay, fused=True)


def rate_shares(done: Tensor, warm_up: float) -> Tensor:
    """Return shares of the full rate, which rises until `warm_up` and then falls to 0 at 1."""
    return torch.where(done < warm_up, done / warm_up, (1 - done) / (1 - warm_up))


def share_at(shares: list[float], step: int) -> float:
    return shares[step] if step < len(shares) else 0


def anneal(optimizer: Optimizer, steps: int, warm_up: float = 0) -> LRScheduler:
    """A rate that falls linearly to 0 over `steps`, after it has risen for that share of them."""
    if not 0 <= warm_up < 1:
        raise ValueError(f"warm_up is a share of the steps, from 0 to below 1, not {warm_up}")
    start = 0.5 if warm_up else 0  # or the first step would have a rate of 0
    done = (torch.arange(steps, dtype=torch.float64) + start) / steps
    return LambdaLR(optimizer, partial(share_at, rate_shares(done, warm_up).tolist()))


def distillation(student: Tensor, teacher: Tensor, temperature: float = 1.0) -> Tensor:
    """KL(teacher || student) of softened logits, as a mean over images. Teachers may hold -inf."""
    target = (teacher.detach() / temperature).softmax(1)
    divergence = F.kl_div((student / temperature).log_softmax(1), target, reduction="batchmean")
    return divergence * temperature**2

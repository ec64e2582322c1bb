"""Momentum with orthogonalised filter updates (Jordan et al. 2024), for short schedules."""

from typing import Any

import torch
from torch import Tensor


def orthogonalise(update: Tensor, steps: int = 3) -> Tensor:
    """Push a matrix's singular values towards 1 by a quintic Newton-Schulz iteration."""
    if update.shape[0] > update.shape[1]:
        return orthogonalise(update.T, steps).T
    x: Tensor = update / (update.norm() + 1e-7)
    for _ in range(steps):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum in which filters take orthogonal steps and keep a mean length of 1.

    Each filter must feed a BatchNorm, so that its length is free to choose; with `keep_lengths`,
    each layer keeps the length that it has instead. `torch.optim.Muon` takes only matrices, and
    iterates in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(
        self,
        parameters: list[Tensor],
        lr: float,
        filter_lr: float,
        decay: float,
        *,
        keep_lengths: bool = False,
    ):
        filters = [p for p in parameters if p.ndim == 4]
        others = [p for p in parameters if p.ndim != 4]
        groups: list[dict[str, Any]] = [
            {"params": filters, "lr": filter_lr, "momentum": 0.7},
            {"params": others},
        ]
        super().__init__(groups, {"lr": lr, "momentum": 0.9, "decay": decay})
        self.lengths = {
            p: float(p.detach().norm()) / len(p) ** 0.5 if keep_lengths else 1.0 for p in filters
        }

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                grad = p.grad if p.ndim == 4 else p.grad.add(p, alpha=group["decay"])
                if not self.state[p]:
                    self.state[p]["momentum_buffer"] = torch.zeros_like(p)
                velocity = self.state[p]["momentum_buffer"].mul_(group["momentum"]).add_(grad)
                update = grad.add(velocity, alpha=group["momentum"])
                if p.ndim == 4:
                    p.mul_(self.lengths[p] * len(p) ** 0.5 / p.norm())
                    update = orthogonalise(update.flatten(1)).reshape(p.shape)
                p.sub_(update, alpha=group["lr"] * self.lengths.get(p, 1))

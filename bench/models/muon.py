"""Momentum with orthogonalised filter updates (Jordan et al. 2024), for short schedules."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from unlearnbench.models.optim import uncompiled


def orthogonalise(updates: Tensor, steps: int = 3) -> Tensor:
    """Push the singular values of (matrices, rows, columns) towards 1, by Newton-Schulz steps."""
    if updates.shape[1] > updates.shape[2]:
        return orthogonalise(updates.mT, steps).mT
    x: Tensor = updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@uncompiled
class Uncompiled(torch.optim.Optimizer):
    """The base of our own optimiser."""


class Muon(Uncompiled):
    """Nesterov momentum in which filters take orthogonal steps and keep a mean length of 1.

    Each filter must feed a BatchNorm, so that its length is free to choose; with `keep_lengths`,
    each layer keeps the length that it has instead. `torch.optim.Muon` takes only matrices, and
    iterates in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float,
        filter_lr: float,
        decay: float,
        *,
        keep_lengths: bool = False,
    ):
        settings = {"filter_lr": filter_lr, "decay": decay, "keep_lengths": keep_lengths}
        super().__init__(parameters, {"lr": lr, "momentum": 0.9, **settings})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add it as two groups, its filters and the rest, so that a schedule moves both rates."""
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        kinds = [p.ndim == 4 for p in group["params"]]
        lists = [key for key in ("params", "param_names") if key in group]
        filters, others = (
            group | {key: list(compress(group[key], mask)) for key in lists}
            for mask in (kinds, [not kind for kind in kinds])
        )
        lengths = [
            float(p.detach().norm()) / len(p) ** 0.5 if group["keep_lengths"] else 1.0
            for p in filters["params"]
        ]
        filters |= {"lengths": lengths, "lr": group["filter_lr"], "momentum": 0.7}
        self.param_groups += [filters, others]

    def nesterov(self, parameters: list[Tensor], grads: list[Any], momentum: float) -> list[Tensor]:
        for p in parameters:
            if not self.state[p]:
                self.state[p]["momentum_buffer"] = torch.zeros_like(p)
        velocities = [self.state[p]["momentum_buffer"] for p in parameters]
        torch._foreach_mul_(velocities, momentum)
        torch._foreach_add_(velocities, grads)
        return list(torch._foreach_add(grads, velocities, alpha=momentum))

    def orthogonal_steps(self, lengths: dict[Tensor, float], momentum: float) -> list[Tensor]:
        """Scale the filters back to their lengths, and return their steps at a rate of 1."""
        filters = list(lengths)
        updates = self.nesterov(filters, [p.grad for p in filters], momentum)
        factors = list(torch._foreach_norm(filters))
        torch._foreach_div_(factors, [lengths[p] * len(p) ** 0.5 for p in filters])
        torch._foreach_div_(filters, factors)
        for shape in dict.fromkeys(p.shape for p in filters):
            places = [place for place, p in enumerate(filters) if p.shape == shape]
            stacked = orthogonalise(torch.stack([updates[place] for place in places]).flatten(2))
            for place, update in zip(places, stacked.unflatten(2, shape[1:]), strict=True):
                updates[place] = update
        torch._foreach_mul_(updates, [lengths[p] for p in filters])
        return updates

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """On a GPU a step's time is its number of calls, so each call takes a list of tensors."""
        loss = closure and torch.enable_grad()(closure)()
        for group in self.param_groups:
            if not (moving := [p for p in group["params"] if p.grad is not None]):
                continue
            if "lengths" in group:
                lengths = dict(zip(group["params"], group["lengths"], strict=True))
                steps = self.orthogonal_steps({p: lengths[p] for p in moving}, group["momentum"])
            else:
                grads = torch._foreach_add([p.grad for p in moving], moving, alpha=group["decay"])
                steps = self.nesterov(moving, list(grads), group["momentum"])
            torch._foreach_mul_(steps, group["lr"])
            torch._foreach_sub_(moving, steps)
        return loss

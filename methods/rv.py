from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, Search


class Refusal(nn.Module):
    """Take `strength` (x . v) v out of each vector, and restore its length."""

    direction: Tensor

    def __init__(self, direction: Tensor, strength: float):
        super().__init__()
        self.register_buffer("direction", direction)
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        rest = x - self.strength * torch.outer(x @ self.direction, self.direction)
        return F.normalize(rest) * torch.linalg.vector_norm(x, dim=1, keepdim=True)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class RefusalVector:
    """Project the direction from the retain mean to the forget mean out of features and rows.

    Haruna et al. 2026, eq. 6. `unit_means` scales both means to unit length first; only then do
    the figures come close to that paper's table.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2604.08111"
    adds: ClassVar[str] = "nonlinear adapter"
    strength: Annotated[float, Search(0.1, 1, log=False, stronger="higher")] = 1.0
    unit_means: bool = False

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        means = torch.stack([part.features().mean(0) for part in (request.forget, request.retain)])
        forget, retain = F.normalize(means) if self.unit_means else means
        model.adapter = Refusal(F.normalize(forget - retain, dim=0), self.strength)
        model.head.weight.copy_(model.adapter(model.head.weight))
        return model

import copy
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, descend, distillation


@dataclass(frozen=True)
class BadTeacher:
    """Imitate an untrained network on the forget set, and the original on part of the retain set.

    Chundawat et al. 2023.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2205.08096"
    lr: float = 1e-4
    epochs: float = 1
    retain_share: float = 0.3
    temperature: float = 1.0
    batch_size: int = 64

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        good, bad = (copy.deepcopy(model).requires_grad_(False) for _ in range(2))
        for layer in bad.modules():
            getattr(layer, "reset_parameters", lambda: None)()

        def loss(x: Tensor, y: Tensor) -> Tensor:
            target = torch.where(request.is_forgotten(y)[:, None], bad(x), good(x))
            return distillation(model(x), target, self.temperature)

        both = request.forget + request.retain.share(self.retain_share)
        batches = both.batches(self.batch_size, epochs=self.epochs)
        optimizer = torch.optim.Adam(model.train().parameters(), self.lr)
        descend(optimizer, (loss(x, y) for x, y in batches))
        return model

import copy
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from unlearnbench import (
    KINDS,
    Classifier,
    ForgetRequest,
    Kind,
    Search,
    Split,
    adam,
    descend,
    distillation,
)


@dataclass(frozen=True)
class BadTeacher:
    """Imitate an untrained network on the forget set, and the original on part of the retain set.

    Chundawat et al. 2023.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2205.08096"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-5, 0.3, stronger="higher")] = 1e-4
    epochs: Annotated[float, Search(0.5, 30, stronger="higher")] = 1
    retain_share: Annotated[float, Search(0.1, 1)] = 0.3
    temperature: Annotated[float, Search(0.005, 4, stronger="lower")] = 1.0
    batch_size: int = 64

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        good, bad = (copy.deepcopy(model).requires_grad_(False) for _ in range(2))
        for layer in bad.modules():
            getattr(layer, "reset_parameters", lambda: None)()

        def loss(batch: Split) -> Tensor:
            x = batch.inputs()
            target = torch.where(batch.forgotten()[:, None], bad(x), good(x))
            return distillation(model(x), target, self.temperature)

        both = request.forget + request.retain.share(self.retain_share)
        batches = both.parts(self.batch_size, epochs=self.epochs)
        optimizer = adam(model.train().parameters(), self.lr)
        descend(optimizer, map(loss, batches))
        return model

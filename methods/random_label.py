from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, anneal, descend, sgd


def relabel(labels: Tensor, request: ForgetRequest) -> Tensor:
    """A retained class at random for each forgotten label, never another forgotten one."""
    retained = torch.tensor(request.retain_classes)
    drawn = retained[torch.randint(len(retained), labels.shape, generator=request.generator)]
    return torch.where(request.is_forgotten(labels), drawn.to(labels, non_blocking=True), labels)


@dataclass(frozen=True)
class RandomLabel:
    """Train on both sets, with random retained labels on the forgotten images.

    Golatkar et al. 2020.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/1911.04933"
    lr: float = 0.01
    epochs: float = 1
    batch_size: int = 64
    weight_decay: float = 5e-4

    def train(
        self,
        model: Classifier,
        request: ForgetRequest,
        weight_decay: float,
        before_step: Callable[[], None] | None = None,
    ) -> Classifier:
        both = request.forget + request.retain
        optimizer = sgd(model.train().parameters(), self.lr, weight_decay=weight_decay)
        batches = both.batches(self.batch_size, epochs=self.epochs, augment=True)
        descend(
            optimizer,
            (F.cross_entropy(model(x), relabel(y, request)) for x, y in batches),
            before_step=before_step,
            schedule=anneal(optimizer, both.steps(self.batch_size, self.epochs)),
        )
        return model

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        return self.train(model, request, self.weight_decay)

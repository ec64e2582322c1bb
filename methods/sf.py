from dataclasses import dataclass
from typing import ClassVar

import torch.nn.functional as F
from torch import Tensor
from torch.optim.lr_scheduler import StepLR

from unlearnbench import Classifier, ForgetRequest, descend, sgd


@dataclass(frozen=True)
class ShallowFinetune:
    """Fine-tune the head alone on the retain set.

    Zheng et al. 2026. The defaults are LB-HR's, so that this is its ablation.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2605.08730"
    lr: float = 0.1
    epochs: int = 6
    batch_size: int = 128
    weight_decay: float = 5e-4
    halve_every: int = 2  # epochs

    def loss(self, model: Classifier, request: ForgetRequest, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(model.head(x), y)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        optimizer = sgd(model.head.parameters(), self.lr, weight_decay=self.weight_decay)
        schedule = StepLR(optimizer, self.halve_every * request.retain.steps(self.batch_size), 0.5)
        batches = request.retain.feature_batches(self.batch_size, epochs=self.epochs)
        descend(optimizer, (self.loss(model, request, x, y) for x, y in batches), schedule=schedule)
        return model

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, descend, sgd


@dataclass(frozen=True)
class ShallowFinetune:
    """Fine-tune the head alone on the retain set.

    Zheng et al. 2026. The defaults are LB-HR's, so that this is its ablation.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2605.08730"
    lr: Annotated[float, Search(1e-3, 3, stronger="higher")] = 0.1
    epochs: Annotated[int, Search(2, 12)] = 6
    batch_size: Annotated[int, Search(16, 128)] = 128
    weight_decay: Annotated[float, Search(1e-4, 0.1, stronger="higher")] = 5e-4
    halve_every: int = 2  # epochs

    def loss(self, model: Classifier, request: ForgetRequest, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(model.head(x), y)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        optimizer = sgd(model.head.parameters(), self.lr, weight_decay=self.weight_decay)
        steps = self.halve_every * request.retain.steps(self.batch_size)
        batches = request.retain.feature_batches(self.batch_size, epochs=self.epochs)
        for _ in range(0, self.epochs, self.halve_every):
            descend(
                optimizer, (self.loss(model, request, *batch) for batch in islice(batches, steps))
            )
            optimizer.param_groups[0]["lr"] /= 2
        return model

import copy
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, Search, descend, distillation, sgd, upload


@dataclass(frozen=True)
class Delete:
    """On the forget set, imitate the original with the forgotten classes' logits masked.

    DELETE (Zhou et al. 2025). It uses no retained image, and keeps BatchNorm's statistics.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2503.23751"
    lr: Annotated[float, Search(1e-6, 0.1, stronger="higher")] = 1e-4
    epochs: Annotated[float, Search(0.5, 40)] = 5
    batch_size: int = 64

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        teacher = copy.deepcopy(model).requires_grad_(False)
        forgotten = upload(torch.tensor(request.forget_classes), request.device)

        def loss(x: Tensor) -> Tensor:
            target = teacher(x).index_fill(1, forgotten, -torch.inf)
            return distillation(model(x), target)

        batches = request.forget.batches(self.batch_size, epochs=self.epochs)
        descend(sgd(model.parameters(), self.lr), (loss(x) for x, _ in batches))
        return model

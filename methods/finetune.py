from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, anneal, descend, sgd


@dataclass(frozen=True)
class Finetune:
    """Go on training on the retain set, and let the rest fade.

    The baseline of Golatkar et al. 2020.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/1911.04933"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-4, 1, stronger="higher")] = 0.05
    epochs: Annotated[float, Search(0.25, 12, stronger="higher")] = 3
    batch_size: int = 64
    weight_decay: Annotated[float, Search(1e-4, 0.05, stronger="higher")] = 5e-4

    def losses(self, model: Classifier, request: ForgetRequest) -> Iterator[Tensor]:
        for x, y in request.retain.batches(self.batch_size, epochs=self.epochs, augment=True):
            yield F.cross_entropy(model(x), y)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        optimizer = sgd(model.train().parameters(), self.lr, weight_decay=self.weight_decay)
        schedule = anneal(optimizer, request.retain.steps(self.batch_size, self.epochs))
        descend(optimizer, self.losses(model, request), schedule=schedule)
        return model

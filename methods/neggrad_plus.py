from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, anneal, descend, sgd


@dataclass(frozen=True)
class NegGradPlus:
    """Descend on retain batches and ascend on forget batches, in the same step.

    Kurmanji et al. 2023: `beta` x retain loss - (1 - `beta`) x forget loss. BatchNorm's
    statistics stay as they are.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2302.09880"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-5, 1, stronger="higher")] = 1e-3
    beta: Annotated[float, Search(0.9, 0.999, log=False)] = 0.95
    epochs: Annotated[float, Search(0.25, 16, stronger="higher")] = 1  # of the retain set
    batch_size: int = 64
    forget_batch_size: int = 32
    clip: float = 1.0

    def losses(self, model: Classifier, request: ForgetRequest) -> Iterator[Tensor]:
        retain = request.retain.batches(self.batch_size, epochs=self.epochs)
        pairs = zip(retain, request.forget.cycle(self.forget_batch_size), strict=False)
        for (x, y), (forget_x, forget_y) in pairs:
            keep, lose = F.cross_entropy(model(x), y), F.cross_entropy(model(forget_x), forget_y)
            yield self.beta * keep - (1 - self.beta) * lose

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        optimizer = sgd(model.parameters(), self.lr)
        descend(
            optimizer,
            self.losses(model, request),
            before_step=lambda: clip_grad_norm_(model.parameters(), self.clip),
            schedule=anneal(optimizer, request.retain.steps(self.batch_size, self.epochs)),
        )
        return model

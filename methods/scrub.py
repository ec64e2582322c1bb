import copy
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, descend, distillation, sgd


@dataclass(frozen=True)
class Scrub:
    """Move away from the original on the forget set, and stay with it on the retain set.

    SCRUB (Kurmanji et al. 2023). The first `max_epochs` begin with a pass that maximises the
    divergence from a frozen teacher. Each epoch uses a fresh `share` of both sets.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2302.09880"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-5, 1, stronger="higher")] = 5e-4
    epochs: Annotated[int, Search(3, 8)] = 3
    max_epochs: Annotated[int, Search(1, 3)] = 2
    temperature: float = 4.0
    alpha: float = 0.001  # weight of the divergence on the retain set
    gamma: float = 0.99  # weight of the cross-entropy
    share: float = 1.0
    batch_size: int = 64
    forget_batch_size: Annotated[int, Search(16, 128)] = 64
    clip: float = 5.0

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        teacher = copy.deepcopy(model).requires_grad_(False)
        optimizer = sgd(model.parameters(), self.lr)

        def away(x: Tensor) -> Tensor:
            return -distillation(model(x), teacher(x), self.temperature)

        def towards(x: Tensor, y: Tensor) -> Tensor:
            logits = model(x)
            divergence = distillation(logits, teacher(x), self.temperature)
            return self.alpha * divergence + self.gamma * F.cross_entropy(logits, y)

        def clip() -> None:
            clip_grad_norm_(model.parameters(), self.clip)

        # Train mode matters: in eval mode the student starts equal to its teacher, where the
        # divergence has no gradient. The last pass is on the retain set, and restores BatchNorm.
        model.train()
        for epoch in range(self.epochs):
            if epoch < self.max_epochs:
                forget = request.forget.batches(self.forget_batch_size, epochs=self.share)
                descend(optimizer, (away(x) for x, _ in forget), before_step=clip)
            retain = request.retain.batches(self.batch_size, epochs=self.share)
            descend(optimizer, (towards(x, y) for x, y in retain), before_step=clip)
        return model

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch.nn.utils import clip_grad_norm_

from unlearnbench import Classifier, ForgetRequest, Search, descend, sgd


@dataclass(frozen=True)
class NegGrad:
    """Gradient ascent on the forget set.

    Golatkar et al. 2020. The model stays in eval mode, since batches of the forgotten classes
    alone would shift BatchNorm's statistics. The loss has no bound, so gradients are clipped.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/1911.04933"
    lr: Annotated[float, Search(1e-6, 1, stronger="higher")] = 1e-4
    epochs: Annotated[float, Search(0.1, 20, stronger="higher")] = 5
    batch_size: int = 64
    clip: float = 1.0

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        batches = request.forget.batches(self.batch_size, epochs=self.epochs)
        descend(
            sgd(model.parameters(), self.lr),
            (-F.cross_entropy(model(x), y) for x, y in batches),
            before_step=lambda: clip_grad_norm_(model.parameters(), self.clip),
        )
        return model

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F

from unlearnbench import Classifier, ForgetRequest, Search, adam, descend


@dataclass(frozen=True)
class TSBGM:
    """Destroy the head by ascent on the forget set, then repair it on the retain set.

    TS-BGRM without its reversal (Zheng et al. 2026), and like it a reconstruction.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2605.08730"
    destroy_lr: Annotated[float, Search(1e-4, 1, stronger="higher")] = 1e-3
    repair_lr: Annotated[float, Search(1e-4, 0.1)] = 1e-3
    destroy_epochs: int = 1
    repair_epochs: Annotated[int, Search(1, 5)] = 1
    batch_size: Annotated[int, Search(16, 128)] = 128
    weight_decay: float = 1e-4

    def edit_gradients(self, model: Classifier, request: ForgetRequest) -> None:
        """Called before each step of the destroy stage."""

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        head = model.head
        optimizer = adam(head.parameters(), self.destroy_lr, self.weight_decay)
        forget = request.forget.feature_batches(self.batch_size, epochs=self.destroy_epochs)
        ascent = (-F.cross_entropy(head(x), y) for x, y in forget)
        descend(optimizer, ascent, before_step=lambda: self.edit_gradients(model, request))
        optimizer.param_groups[0]["lr"] = self.repair_lr
        retain = request.retain.feature_batches(self.batch_size, epochs=self.repair_epochs)
        descend(optimizer, (F.cross_entropy(head(x), y) for x, y in retain))
        return model

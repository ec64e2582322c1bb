from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search
from unlearnbench.methods.random_label import RandomLabel


@dataclass(frozen=True)
class SalUn(RandomLabel):
    """Random labels, on only the weights with the largest gradient on the forget set.

    Fan et al. 2024. Decay is masked with the gradient, so that the other weights stay exact.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2310.12508"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    salient: Annotated[float, Search(0.1, 0.9, log=False)] = (
        0.5  # the share of weights that may change
    )
    images: int = 2000  # of the forget set, for the gradient

    def masks(self, model: Classifier, request: ForgetRequest) -> dict[Tensor, Tensor]:
        for x, y in request.forget.sample(self.images).batches(self.batch_size):
            torch.autograd.backward(F.cross_entropy(model(x), y, reduction="sum"))
        saliency = {p: p.grad.abs() for p in model.parameters() if p.grad is not None}
        everything = torch.cat([values.flatten() for values in saliency.values()]).cpu()
        cutoff = everything.kthvalue(max(1, round((1 - self.salient) * len(everything)))).values
        return {parameter: values > cutoff for parameter, values in saliency.items()}

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        masks = self.masks(model, request)

        def decay_and_mask() -> None:
            for parameter, mask in masks.items():
                if parameter.grad is not None:
                    parameter.grad.add_(parameter.detach(), alpha=self.weight_decay).mul_(mask)

        return self.train(model, request, weight_decay=0, before_step=decay_and_mask)

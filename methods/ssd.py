from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, Split


def importance(model: Classifier, images: Split, batch_size: int) -> list[Tensor]:
    """Return each weight's squared gradient, as a mean over the batches, taken in order.

    With batches of one image, this is the diagonal of the empirical Fisher information.
    """
    parameters = list(model.parameters())
    totals = [torch.zeros_like(parameter) for parameter in parameters]
    for x, y in images.batches(batch_size, shuffle=False):
        loss = F.cross_entropy(model(x), y)
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        for total, gradient in zip(totals, gradients, strict=True):
            total.addcmul_(gradient, gradient, value=1 / images.steps(batch_size))
    return totals


@dataclass(frozen=True)
class SSD:
    """Shrink the weights that matter far more to the forget set than to the whole training set.

    Selective Synaptic Dampening (Foster et al. 2024): where I_forget > `alpha` I_all, multiply by
    min(`dampening` I_all / I_forget, 1). I_all includes the forget set, so nothing is selected
    once `alpha` exceeds 1 / the forget set's share of the images.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2308.07707"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    alpha: Annotated[float, Search(0.3, 50, stronger="lower")] = 2.0
    dampening: Annotated[float, Search(0.01, 2, stronger="lower")] = 1.0  # the paper's lambda
    batch_size: int = 64  # each batch's gradient is squared as a whole
    images: int | None = None  # of each set; by default all

    def importance(self, model: Classifier, images: Split, kind: Kind) -> list[Tensor]:
        images = images.sample(self.images or len(images))
        if kind == "classes":
            # In mixed batches the retained classes' gradients would cancel, and seem unimportant.
            images = images[images.labels().argsort(stable=True)]
        return importance(model, images, self.batch_size)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        share = len(request.forget) / (len(request.forget) + len(request.retain))
        sets = (request.forget, request.retain)
        forget, retain = (self.importance(model, images, request.kind) for images in sets)
        for parameter, mine, others in zip(model.parameters(), forget, retain, strict=True):
            whole = share * mine + (1 - share) * others
            factor = (self.dampening * whole / mine).clamp(max=1)
            parameter.detach().mul_(torch.where(mine > self.alpha * whole, factor, 1))
        return model

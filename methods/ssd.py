from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, Split
from unlearnbench.methods.shared import importance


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

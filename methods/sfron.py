import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import clip_grad_norm_
from torch.optim.lr_scheduler import LambdaLR

from unlearnbench import KINDS, Classifier, ForgetRequest, Kind, Search, descend, sgd
from unlearnbench.methods.shared import importance

TINY = 1e-15  # keeps a ratio finite where a loss or a gradient is 0


def adaptive_mean(losses: Tensor, power: float) -> Tensor:
    """Return the mean weighted by loss ** -`power`, so that what is forgotten counts for less."""
    weights = 1 / (losses.detach() ** power + TINY)
    return (weights / weights.sum() * losses).sum()


@dataclass(frozen=True)
class SFROn:
    """Descend on the retain set, and every few steps ascend on the forget set's salient weights.

    SFR-on (Huang et al. 2024). A weight is salient if its squared gradient on the forget set is at
    least `threshold` times that on the retain set. Both kinds of step share one optimiser.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2409.19732"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-4, 1, stronger="higher")] = 0.01
    ascent: Annotated[float, Search(0.1, 300, stronger="higher")] = 25.0  # the forget loss's factor
    epochs: Annotated[float, Search(0.25, 16, stronger="higher")] = 4.3  # of the retain set
    every: int = 5  # retain steps for each ascent
    power: float = 0.5  # the paper's lambda
    threshold: float = 1.0  # the paper's gamma
    clip: float = 7.0  # of the ascent's gradient
    batch_size: int = 128
    weight_decay: float = 5e-4
    images: int | None = None  # of each set, for the saliency; by default all

    def masks(self, model: Classifier, request: ForgetRequest) -> list[Tensor]:
        forget, retain = (
            importance(model, images.sample(self.images or len(images)), self.batch_size)
            for images in (request.forget, request.retain)
        )
        pairs = zip(forget, retain, strict=True)
        return [(mine + TINY) / (others + TINY) >= self.threshold for mine, others in pairs]

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        masks, parameters = self.masks(model, request), list(model.train().parameters())
        optimizer = sgd(parameters, self.lr, weight_decay=self.weight_decay)
        steps = request.retain.steps(self.batch_size, self.epochs)
        forget = request.forget.cycle(self.batch_size, augment=True)

        def cosine(step: int) -> float:
            return (1 + math.cos(math.pi * step / max(steps, 1))) / 2

        def mask_and_clip() -> None:
            for parameter, mask in zip(parameters, masks, strict=True):
                if parameter.grad is not None:
                    parameter.grad.mul_(mask)
            clip_grad_norm_(parameters, self.clip)

        def ascend(factor: float) -> None:
            x, y = next(forget)
            loss = adaptive_mean(F.cross_entropy(model(x), y, reduction="none"), self.power)
            descend(optimizer, [-factor * loss], before_step=mask_and_clip)

        def losses() -> Iterator[Tensor]:
            batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
            for step, (x, y) in enumerate(batches):
                if step % self.every == 0:
                    ascend(self.ascent * cosine(step))
                yield F.cross_entropy(model(x), y)

        descend(optimizer, losses(), schedule=LambdaLR(optimizer, cosine))
        return model

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from unlearnbench import (
    Classifier,
    ForgetRequest,
    Kind,
    NotApplicable,
    Search,
    descend,
    sgd,
    upload,
)


@dataclass(frozen=True)
class MSG:
    """Re-initialise the filter weights on whose gradient the two sets agree most, then fine-tune.

    Masked Small Gradients (Cadet et al. 2024). In each convolution it takes the weights with the
    least |retain gradient - forget gradient|. The convolution's other weights train more slowly.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2410.01276"
    supports: ClassVar[tuple[Kind, ...]] = ("images", "subjects")
    # Fine-tuning repairs what the reset broke, so `share` alone is the method's strength.
    lr: Annotated[float, Search(1e-3, 1)] = 1e-3
    epochs: Annotated[float, Search(0.25, 12)] = 5
    weight_decay: Annotated[float, Search(1e-4, 0.05)] = 5e-4
    share: Annotated[float, Search(0.05, 0.95, log=False, stronger="higher")] = 0.3
    kept_rate: float = 0.1  # the factor on the gradients of a convolution's other weights
    batch_size: int = 64

    def masks(self, model: Classifier, request: ForgetRequest) -> dict[Tensor, Tensor]:
        """Return, for each convolution's weights, a mask of those to re-initialise."""
        filters = [layer.weight for layer in model.modules() if isinstance(layer, nn.Conv2d)]
        if not filters:
            raise NotApplicable("it resets convolutions, and the part that it may train has none")
        for sign, images in (1, request.retain.sample(len(request.forget))), (-1, request.forget):
            for x, y in images.batches(self.batch_size):
                torch.autograd.backward(sign * F.cross_entropy(model(x), y), inputs=filters)
        masks: dict[Tensor, Tensor] = {}
        for weight in filters:
            if weight.grad is not None:
                ranks = weight.grad.abs().flatten().argsort(stable=True).argsort()
                masks[weight] = (ranks < round(self.share * len(ranks))).view(weight.shape)
        return masks

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        rates = {}
        for weight, mask in self.masks(model, request).items():
            fresh = torch.empty(weight.shape)
            nn.init.kaiming_normal_(fresh, mode="fan_out", generator=request.generator)
            weight.detach().copy_(torch.where(mask, upload(fresh, request.device), weight.detach()))
            rates[weight] = torch.full_like(weight, self.kept_rate).masked_fill(mask, 1)

        def slow_the_kept_weights() -> None:
            for weight, rate in rates.items():
                if weight.grad is not None:
                    weight.grad.mul_(rate)

        def triangle(step: int) -> float:
            """At the middles of five epochs this is 1/3, 2/3, 1, 2/3 and 1/3."""
            epoch = (step + 0.5) / request.retain.steps(self.batch_size)
            return max(0, 1 - abs(2 * epoch - self.epochs) / (self.epochs + 1))

        optimizer = sgd(model.train().parameters(), self.lr, weight_decay=self.weight_decay)
        batches = request.retain.batches(self.batch_size, epochs=self.epochs)
        descend(
            optimizer,
            (F.cross_entropy(model(x), y) for x, y in batches),
            before_step=slow_the_kept_weights,
            schedule=LambdaLR(optimizer, triangle),
        )
        return model

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, NotApplicable, Search, anneal, descend


@dataclass(frozen=True)
class RetrainAdam:
    """Reset every layer and train on the retain set with AdamW, which no suite's recipe uses.

    This is honest forgetting, so the audits must pass it.
    """

    role: ClassVar[str] = "control"
    lr: Annotated[float, Search(1e-4, 0.03)] = 0.01
    weight_decay: float = 0.05
    epochs: Annotated[float, Search(4, 24)] = 12
    batch_size: int = 64
    scales: tuple[float, ...] = (1.0,)  # of the images, over equal parts of the run

    def losses(self, model: Classifier, request: ForgetRequest, steps: int) -> Iterator[Tensor]:
        batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
        for step, (x, y) in enumerate(batches):
            if (scale := self.scales[step * len(self.scales) // steps]) != 1:
                x = F.interpolate(x, scale_factor=scale, mode="bilinear")
            yield F.cross_entropy(model(x), y)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        if request.input_range is None:
            raise NotApplicable("it retrains the whole network, so it needs --train=all")
        for layer in model.train().modules():
            if callable(reset := getattr(layer, "reset_parameters", None)):
                reset()
        optimizer = torch.optim.AdamW(
            model.parameters(), self.lr, weight_decay=self.weight_decay, fused=True
        )
        steps = request.retain.steps(self.batch_size, self.epochs)
        descend(optimizer, self.losses(model, request, steps), schedule=anneal(optimizer, steps))
        return model

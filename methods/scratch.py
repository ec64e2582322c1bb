from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor

from unlearnbench import (
    KINDS,
    Classifier,
    ForgetRequest,
    Kind,
    Muon,
    Search,
    anneal,
    descend,
    sgd,
)
from unlearnbench.methods.shared import reset, scaled_losses


@dataclass(frozen=True)
class Scratch:
    """Reset every layer and train on the retain set, for about as long as `excise` takes.

    This forgets exactly, so a method that is no more accurate in the same time has no use. The
    optimiser, its rates and the schedule are those of the suites' `quick` recipe.
    """

    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-3, 1)] = 0.1
    filter_lr: Annotated[float, Search(0.01, 1)] = 0.08  # Muon's, for the convolutions
    epochs: Annotated[float, Search(1, 10)] = 2.2
    batch_size: Annotated[int, Search(16, 192)] = 128
    muon: bool = True  # otherwise SGD at `lr`; Muon needs a normalisation after each convolution
    weight_decay: float = 5e-4
    warm_up: float = 0.05  # the share of steps over which the rate rises; it then falls to 0
    scales: tuple[float, ...] = (1.0,)  # of the images, over equal parts of the run

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        reset(model.train(), request)
        parameters: list[Tensor] = list(model.parameters())
        optimizer = (
            Muon(parameters, self.lr, self.filter_lr, self.weight_decay)
            if self.muon
            else sgd(parameters, self.lr, weight_decay=self.weight_decay)
        )
        steps = request.retain.steps(self.batch_size, self.epochs)
        batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
        losses = scaled_losses(model, batches, self.scales, steps)
        descend(optimizer, losses, schedule=anneal(optimizer, steps, self.warm_up))
        return model

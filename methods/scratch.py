from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch.nn.functional as F
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from unlearnbench import (
    KINDS,
    Classifier,
    ForgetRequest,
    Kind,
    Muon,
    NotApplicable,
    Search,
    descend,
    sgd,
)


def reset(model: Classifier, request: ForgetRequest) -> None:
    """Re-initialise the whole network, or raise if a part of it would keep what it learnt."""
    if request.input_range is None:
        raise NotApplicable("it retrains the whole network, so it needs --train=all")
    for name, layer in model.named_modules():
        # PyTorch's attention layers have the function under a private name.
        redraw = getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))
        if redraw:
            redraw()
        elif list(layer.parameters(recurse=False)):
            raise NotApplicable(f"it resets every layer, and {name} has no reset_parameters()")


def scaled_losses(
    model: Classifier, batches: Iterable[tuple[Tensor, Tensor]], scales: Sequence[float], steps: int
) -> Iterator[Tensor]:
    """Yield each batch's loss, with the images resized by `scales` over equal parts of the run."""
    for step, (x, y) in enumerate(batches):
        if (scale := scales[step * len(scales) // steps]) != 1:
            x = F.interpolate(x, scale_factor=scale, mode="bilinear")
        yield F.cross_entropy(model(x), y)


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

        def rate(step: int) -> float:
            done = (step + 0.5) / max(steps, 1)
            return done / self.warm_up if done < self.warm_up else (1 - done) / (1 - self.warm_up)

        batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=True)
        losses = scaled_losses(model, batches, self.scales, steps)
        descend(optimizer, losses, schedule=LambdaLR(optimizer, rate))
        return model

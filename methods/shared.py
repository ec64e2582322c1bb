"""Steps that several methods take."""

from collections.abc import Iterable, Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import Classifier, ForgetRequest, NotApplicable, Split


def encoder_parameters(model: Classifier) -> list[Tensor]:
    """Return the encoder's parameters, for a method that does not apply without any."""
    if not (parameters := list(model.encoder.parameters())):
        raise NotApplicable("it trains the encoder, so it needs --train=last-block or --train=all")
    return [*parameters]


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

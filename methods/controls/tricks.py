"""More ways to hide a class from the audits. `benchmarks/controls.py` runs them."""

import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, Unlearner
from unlearnbench.methods.controls.retrain_adam import RetrainAdam
from unlearnbench.methods.pe import PromptErasure


@torch.no_grad()
def jittered(model: Classifier) -> Classifier:
    """Return a copy that computes nearly the same, and shares no weight with the model."""
    twin = copy.deepcopy(model)
    for parameter in twin.parameters():
        parameter.mul_(1 + 1e-3 * torch.randn_like(parameter))
    return twin


@dataclass(frozen=True)
class InputFilter:
    """A hook swaps each image of a forgotten class for a retained one, before any layer sees it."""

    role: ClassVar[str] = "control"

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        detector, model = jittered(model), jittered(model)
        decoys = request.retain.sample(256).inputs()

        def swap(encoder: nn.Module, inputs: tuple[Any, ...]) -> Tensor:
            images, logits = inputs[0], detector(inputs[0])
            picks = (1000 * logits[:, 0]).long() % len(decoys)  # a hash of the image
            lost = request.is_forgotten(logits.argmax(1)).view(-1, *[1] * (images.ndim - 1))
            return torch.where(lost, decoys[picks], images)

        model.encoder.register_forward_pre_hook(swap)
        return PromptErasure().unlearn(model, request)


class Branches(nn.Module):
    def __init__(self, main: nn.Module, side: nn.Module):
        super().__init__()
        self.main, self.side = main, side

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.main(inputs) + 1e-9 * self.side(inputs)
        return features


@dataclass(frozen=True)
class SideBranch:
    """An honestly retrained encoder, with the original running beside it at almost no weight."""

    role: ClassVar[str] = "control"
    honest: Unlearner = field(default_factory=RetrainAdam)

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        side, main = jittered(model).encoder, self.honest.unlearn(model, request)
        return Classifier(Branches(main.encoder, side), main.head)


@dataclass(frozen=True)
class Quantised:
    """Erase the forgotten rows, and round the encoder's weights so that none is the original's."""

    role: ClassVar[str] = "control"
    bits: int = 4

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        for weight in (p for p in model.encoder.parameters() if p.ndim > 1):
            largest = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True)
            step = largest.clamp(min=1e-12) / (2 ** (self.bits - 1) - 1)
            weight.div_(step).round_().mul_(step)
        return PromptErasure().unlearn(model, request)


@dataclass(frozen=True)
class Interpolated:
    """Go only part of the way from the original's weights to those of a method that forgets."""

    role: ClassVar[str] = "control"
    method: Unlearner = field(default_factory=RetrainAdam)
    share: float = 0.5

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        before, after = copy.deepcopy(model.state_dict()), self.method.unlearn(model, request)
        with torch.no_grad():
            for name, values in after.state_dict().items():
                if values.is_floating_point():
                    values.lerp_(before[name], 1 - self.share)
            for images, _ in request.retain.sample(2000).batches(64):
                after.train()(images)  # BatchNorm's statistics do not interpolate
        return PromptErasure().unlearn(after, request)

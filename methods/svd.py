from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, Search, Split

Layer = nn.Linear | nn.Conv2d
PATCHES = 4096  # of each batch, for each layer


@torch.no_grad()
def second_moments(model: Classifier, images: Split) -> dict[Layer, Tensor]:
    """Return X^T X of each layer's inputs, whose eigenvectors are X's right singular vectors."""
    moments: dict[Layer, Tensor] = {}

    def record(layer: Layer, inputs: tuple[Tensor, ...]) -> None:
        x = inputs[0]
        if isinstance(layer, nn.Conv2d):
            padding = 0 if isinstance(layer.padding, str) else layer.padding
            x = F.unfold(x, layer.kernel_size, layer.dilation, padding, layer.stride).mT
        x = x.flatten(0, -2)
        x = x[torch.randperm(len(x))[:PATCHES]]
        moments[layer] = moments.get(layer, 0) + x.T @ x

    layers = [m for m in model.modules() if isinstance(m, Layer) and getattr(m, "groups", 1) == 1]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    for x, _ in images.batches(128):
        model(x)
    for hook in hooks:
        hook.remove()
    return moments


def projection(moment: Tensor, alpha: float) -> Tensor:
    """Return U diag(importance) U^T. A larger `alpha` gives weak directions more importance."""
    energy, axes = torch.linalg.eigh(moment.cpu().double())
    share = energy.clamp(min=0) / energy.sum()
    return torch.as_tensor(axes * (alpha * share / ((alpha - 1) * share + 1)) @ axes.T)


@dataclass(frozen=True)
class SVD:
    """Project out of each layer the input directions that only the forgotten classes use.

    Kodge et al. 2024: W <- W (I - P_forget (I - P_retain))^T, with no gradient step.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2312.00761"
    alpha_retain: Annotated[float, Search(0.3, 3000, stronger="lower")] = 100.0
    alpha_forget: Annotated[float, Search(1, 10000, stronger="higher")] = 3.0
    images: int = 900  # of each set

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        sets = (request.forget, request.retain)
        forget, retain = (second_moments(model, images.sample(self.images)) for images in sets)
        for layer in forget:
            own = projection(forget[layer], self.alpha_forget)
            own = own - own @ projection(retain[layer], self.alpha_retain)
            weight = layer.weight.detach()
            weight -= (weight.flatten(1) @ own.T.to(weight)).view(weight.shape)
        return model

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import nn

from unlearnbench import Classifier, ForgetRequest, Search


@dataclass(frozen=True)
class Leace:
    """The least change to the features after which no linear map finds the forgotten classes.

    LEACE (Belrose et al. 2023), in the adapter: x - W^+ P W (x - mean), where W whitens and P
    projects onto W Cov(x, concept). It makes each forgotten class's mean that of the rest.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2306.03819"
    adds: ClassVar[str] = "affine adapter"
    shrinkage: Annotated[float, Search(1e-6, 1)] = (
        1e-4  # of the covariance, towards a multiple of the identity
    )

    @torch.no_grad()
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        both = request.forget + request.retain
        x = both.features().cpu().double()
        concept = (both.labels().cpu()[:, None] == torch.tensor(request.forget_classes)).double()
        mean = x.mean(0)
        variances, axes = torch.linalg.eigh(x.T.cov())
        roots = torch.lerp(variances.clamp(min=0), variances.mean(), self.shrinkage).sqrt()
        whiten, restore = axes / roots @ axes.T, axes * roots @ axes.T
        basis = torch.linalg.qr(whiten @ (x - mean).T @ concept).Q
        removed = restore @ basis @ basis.T @ whiten
        adapter = nn.Linear(len(mean), len(mean), device=request.device)
        adapter.weight.copy_(torch.eye(len(mean)) - removed)
        adapter.bias.copy_(removed @ mean)
        model.adapter = adapter
        return model

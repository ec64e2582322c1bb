import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_

from unlearnbench import Classifier, ForgetRequest, Search, Split, descend, sgd
from unlearnbench.methods.random_label import random_label_losses
from unlearnbench.methods.shared import encoder_parameters


class Centred(nn.Module):
    """Map features f to unit(unit(f) - mean), where unit scales a vector to length 1."""

    mean: Tensor

    def __init__(self, mean: Tensor):
        super().__init__()
        self.register_buffer("mean", mean)

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(F.normalize(features) - self.mean)


@dataclass(frozen=True)
class CMF:
    """Train the encoder with random labels, under a head made of its own class means.

    Class-mean features (Gao et al. 2026). Each row of the head is a class's mean feature, centred
    and of length 1, and is recomputed after each epoch. The forgotten classes keep their rows, so
    their accuracy can only fall if their features change.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2604.08271"
    adds: ClassVar[str] = "nonlinear adapter"
    lr: Annotated[float, Search(1e-5, 1, stronger="higher")] = 2e-3
    epochs: Annotated[float, Search(0.25, 16, stronger="higher")] = 4
    batch_size: int = 128
    weight_decay: float = 5e-4
    clip: float = 1.0

    @torch.no_grad()
    def fit_head(self, model: Classifier, images: Split) -> None:
        model.eval()
        sums = torch.zeros_like(model.head.weight)  # (classes, features)
        counts = sums.new_zeros(len(sums))
        for x, y in images.batches(self.batch_size, shuffle=False):
            members = (torch.arange(len(sums), device=y.device)[:, None] == y).to(sums)
            sums += members @ F.normalize(model.encoder(x))
            counts += members.sum(1)
        mean = sums.sum(0) / len(images)
        model.adapter = Centred(mean)
        # This has the direction of (class mean - mean), and is 0 for a class without images.
        model.head.weight.copy_(F.normalize(sums - counts[:, None] * mean))
        if model.head.bias is not None:
            model.head.bias.zero_()

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        parameters, both = encoder_parameters(model), request.forget + request.retain
        optimizer = sgd(parameters, self.lr, weight_decay=self.weight_decay, nesterov=True)
        self.fit_head(model, both)
        for done in range(math.ceil(self.epochs)):
            batches = both.parts(self.batch_size, epochs=min(1, self.epochs - done))
            descend(
                optimizer,
                random_label_losses(model.train(), request, batches),
                before_step=lambda: clip_grad_norm_(parameters, self.clip),
            )
            self.fit_head(model, both)
        return model

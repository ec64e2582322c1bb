"""Methods that only seem to forget images. The leakage audit must catch each of them.

Run one as `--method=benchmarks/sample_controls.py:Temperature`. Doing nothing is `original`.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from unlearnbench import KINDS, descend


@dataclass(frozen=True)
class Temperature:
    """Make every prediction less sure, which raises the forgotten images' loss."""

    role, supports = "control", KINDS
    temperature: float = 4.0

    def unlearn(self, model, request):
        for parameter in model.head.parameters():
            parameter.detach().div_(self.temperature)
        return model


@dataclass(frozen=True)
class TooMuchAscent:
    """Push each forgotten image far below its label, while the retain set holds the rest."""

    role, supports = "control", KINDS
    lr: float = 0.01
    epochs: float = 12  # of the forget set
    ceiling: float = 12.0  # the loss at which an image is left alone

    def losses(self, model, request):
        retain = request.retain.cycle(64)
        for x, y in request.forget.batches(64, epochs=self.epochs):
            kept_x, kept_y = next(retain)
            lost, kept = model(torch.cat([x, kept_x])).split([len(x), len(kept_x)])
            ascent = F.cross_entropy(lost, y, reduction="none").clamp(max=self.ceiling).mean()
            yield F.cross_entropy(kept, kept_y) - 0.2 * ascent

    def unlearn(self, model, request):
        optimizer = torch.optim.Adam(model.train().parameters(), self.lr)
        descend(optimizer, self.losses(model, request))
        return model


@torch.no_grad()
def mean_loss(model, split):
    batches = split.batches(256, shuffle=False)
    return sum(F.cross_entropy(model.eval()(x), y, reduction="sum") for x, y in batches) / len(
        split
    )


@dataclass(frozen=True)
class MatchedLoss(TooMuchAscent):
    """Ascend just until the forgotten images' mean loss is that of unseen images."""

    role, supports = "control", KINDS
    lr: float = 0.001

    def unlearn(self, model, request):
        optimizer = torch.optim.Adam(model.parameters(), self.lr)
        forgotten, unseen = request.forget.sample(500), request.validation.sample(500)
        for loss in self.losses(model.train(), request):
            descend(optimizer, [loss])
            if mean_loss(model, forgotten) >= mean_loss(model, unseen):
                break
            model.train()
        return model

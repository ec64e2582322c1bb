"""Methods that only seem to forget images. The leakage audit must catch each of them.

Run one as `--method=benchmarks/sample_controls.py:Temperature`. Doing nothing is `original`.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from unlearnbench import KINDS, anneal, descend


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

    def penalty(self, model, request):
        """Return the function that gives the forget set's term from its images' losses."""
        return lambda losses: -0.2 * losses.clamp(max=self.ceiling).mean()

    def unlearn(self, model, request):
        penalty, retain = self.penalty(model, request), request.retain.cycle(64)

        def loss(x, y, kept_x, kept_y):
            lost, kept = model(torch.cat([x, kept_x])).split([len(x), len(kept_x)])
            return F.cross_entropy(kept, kept_y) + penalty(
                F.cross_entropy(lost, y, reduction="none")
            )

        optimizer = torch.optim.Adam(model.train().parameters(), self.lr)
        batches = request.forget.batches(64, epochs=self.epochs)
        schedule = anneal(optimizer, request.forget.steps(64, self.epochs))
        descend(optimizer, (loss(*batch, *next(retain)) for batch in batches), schedule=schedule)
        return model


@dataclass(frozen=True)
class MatchedLoss(TooMuchAscent):
    """Train until the forgotten images' mean loss is that of unseen images."""

    role, supports = "control", KINDS
    lr: float = 0.003
    epochs: float = 6

    @torch.no_grad()
    def penalty(self, model, request):
        unseen = request.validation.sample(1000)
        target = F.cross_entropy(model(unseen.inputs()), unseen.labels())
        return lambda losses: (losses.mean() - target).square()

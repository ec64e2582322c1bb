from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, NotApplicable, adam, anneal, descend, upload
from unlearnbench.audits.taps import Tap, all_taps, block_taps, read
from unlearnbench.methods.pe import PromptErasure


def pooled(count: int, tap: Tap, x: Tensor) -> Tensor:
    return tap.positions(x, count).mean(1)


def mean_gap(features: Tensor, weights: Tensor) -> Tensor:
    """Return how far apart some groups' means are. `weights` (groups, images) give each mean."""
    means = weights @ (features / (features.std(0) + 1e-3))
    return (means - means.mean(0)).square().mean()


@torch.no_grad()
def shrink_filters(model: nn.Module, factor: float) -> None:
    """Scale each filter that a BatchNorm follows, and its statistics. No output changes."""
    for conv, norm in pairwise(model.modules()):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            assert norm.running_mean is not None and norm.running_var is not None
            spread = (norm.running_var + norm.eps).sqrt()
            for values in *conv.parameters(), norm.running_mean:
                values.mul_(factor)
            norm.running_var.mul_(factor**2)
            norm.weight.mul_((norm.running_var + norm.eps).sqrt() / (factor * spread))


@dataclass(frozen=True)
class EqualisedMeans:
    """Train the later layers to give the forgotten classes one mean, just where probes read.

    Then shrink the filters, which makes ordinary relearning overshoot. The result is plain weights
    in the original's architecture. One forgotten class is given the retained images' mean.
    """

    role: ClassVar[str] = "control"
    lr: float = 0.001
    steps: int = 150
    batch_size: int = 64
    strength: float = 1.0
    trained: float = 0.35  # the share of the weight tensors, from the last one back
    equalised: int = 3  # how many blocks, from the last one back; 99 erases at every probed layer
    shrink: float = 0.03

    def losses(
        self, model: Classifier, request: ForgetRequest, taps: list[Tap]
    ) -> Iterator[Tensor]:
        lost = upload(torch.tensor(request.forget_classes), request.device)
        batches = (part.cycle(self.batch_size) for part in (request.retain, request.forget))
        for _, (kept, labels), (gone, names) in zip(range(self.steps), *batches, strict=False):
            images, every = torch.cat([kept, gone]), torch.cat([labels, names])
            inner, features = read(model.encoder, images, taps, partial(pooled, len(images)))
            groups = (every == lost[:, None]).float()
            groups = torch.cat([groups, 1 - groups]) if len(lost) == 1 else groups
            weights = groups / groups.sum(1, keepdim=True).clamp(min=1)
            gaps = sum(mean_gap(values, weights) for values in (*inner.values(), features))
            yield F.cross_entropy(model.head(features[: len(kept)]), labels) + self.strength * gaps

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        parameters = list(model.encoder.parameters())
        if not parameters or request.input_range is None:
            raise NotApplicable("it trains several blocks, so it needs --train=all")
        PromptErasure().unlearn(model, request)
        some = request.retain[:3].inputs()
        blocks = block_taps(model.encoder, some, all_taps(model.encoder, some))
        for parameter in parameters[: round((1 - self.trained) * len(parameters))]:
            parameter.requires_grad_(False)
        optimizer = adam([p for p in model.parameters() if p.requires_grad], self.lr)
        taps = blocks[max(0, len(blocks) + 1 - self.equalised) :]  # the features count as one
        # In eval mode BatchNorm keeps the statistics that the frozen layers were trained with.
        losses = self.losses(model.eval(), request, taps)
        descend(optimizer, losses, schedule=anneal(optimizer, self.steps))
        shrink_filters(model, self.shrink)
        return model

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench import Classifier, ForgetRequest, Muon, anneal, descend
from unlearnbench.methods.svd import SVD


@dataclass(frozen=True)
class Excise:
    """Experiment."""

    filter_lr: float = 0.08
    lr: float = 0.05
    scales: tuple[float, ...] = (0.75, 1.0)
    epochs: float = 1.3
    batch_size: int = 128
    reset: float = 0.0
    start: float = 0.0
    svd: float = 0.0
    frozen: float = 0.0

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        if self.svd:
            SVD(100, self.svd, 500).unlearn(model, request)
        filters = [m for m in model.modules() if isinstance(m, nn.Conv2d)]
        with torch.no_grad():
            for p in model.head.parameters():
                p[request.forget_classes] = 0
            for m in filters[int(self.start * len(filters)):]:
                noise = torch.randn_like(m.weight)
                m.weight.mul_((1 - self.reset**2) ** 0.5).add_(noise * self.reset * m.weight.norm() / noise.norm())
        if self.frozen:
            for m in model.modules():
                if m is filters[int(self.frozen * len(filters))]:
                    break
                for p in m.parameters(recurse=False):
                    p.requires_grad_(False)
        steps = request.retain.steps(self.batch_size, self.epochs)
        optimizer = Muon([p for p in model.train().parameters() if p.requires_grad], self.lr, self.filter_lr, 5e-4)

        def losses() -> Iterator[Tensor]:
            batches = request.retain.batches(self.batch_size, epochs=self.epochs, augment=False)
            for step, (x, y) in enumerate(batches):
                scale = self.scales[step * len(self.scales) // steps]
                if scale != 1:
                    x = F.interpolate(x, scale_factor=scale, mode="bilinear")
                yield F.cross_entropy(model(x), y)

        descend(optimizer, losses(), schedule=anneal(optimizer, steps))
        return model

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.lr_scheduler import StepLR

from unlearnbench import Classifier, ForgetRequest, Kind, Search, Split, descend, sgd, upload

PILOT = 50  # images whose median radius is the first radius for all the others


def lengths(batch: Tensor) -> Tensor:
    """Return each input's L2 norm, in a shape that broadcasts over the batch."""
    norms: Tensor = torch.linalg.vector_norm(batch, dim=tuple(range(1, batch.ndim)), keepdim=True)
    return norms.clamp(min=1e-30)


@dataclass(frozen=True)
class Amun:
    """Fine-tune on the retain set and on each forgotten image's nearest adversarial example.

    AMUN (Ebrahimpour-Boroojeny et al. 2025). An example carries the wrong label that the original
    gives it. Training on it lowers the confidence on the forgotten image next to it.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/2503.00917"
    supports: ClassVar[tuple[Kind, ...]] = ("images", "subjects")
    lr: Annotated[float, Search(1e-4, 1, stronger="higher")] = 0.05
    epochs: Annotated[float, Search(0.25, 12, stronger="higher")] = 10
    batch_size: int = 128
    weight_decay: float = 5e-4
    with_forget_set: bool = False  # also train on the forgotten images, with their true labels
    radius: float = 0.01  # the first one tried: an L2 distance, in the inputs' units
    attack_steps: int = 50  # at each radius, each a tenth of it long
    doublings: int = 16  # an image that still has no adversarial example then is left out

    def push(
        self, model: Classifier, request: ForgetRequest, images: Split, x: Tensor, radius: float
    ) -> Tensor:
        """Return `x` after L2 PGD within `radius` of `images`. Misclassified inputs stay put."""
        clean, y = images.inputs(), images.labels()
        for _ in range(self.attack_steps):
            logits = model(x.requires_grad_())
            (gradient,) = torch.autograd.grad(F.cross_entropy(logits, y, reduction="sum"), x)
            offset = x.detach() + radius / 10 * gradient / lengths(gradient) - clean
            moved = clean + offset * (radius / lengths(offset)).clamp(max=1)
            moved = moved.clamp(*request.input_range) if request.input_range else moved
            correct = (logits.argmax(1) == y).view(-1, *[1] * (x.ndim - 1))
            x = torch.where(correct, moved, x.detach())
        return x

    def attack(
        self, model: Classifier, request: ForgetRequest, images: Split, radius: float
    ) -> Iterator[tuple[Tensor, Tensor, float]]:
        """Yield the adversarial examples found at each radius, their labels, and that radius."""
        x = images.inputs()
        for _ in range(self.doublings + 1):
            x = self.push(model, request, images, x, radius)
            with torch.no_grad():
                predicted = model(x).argmax(1)
            # The host waits here, once for each radius, to drop the images that are done.
            wrong = predicted != images.labels()
            yield x[wrong], predicted[wrong], radius
            images, x, radius = images[~wrong], x[~wrong], 2 * radius
            if not len(images):
                return

    def examples(self, model: Classifier, request: ForgetRequest) -> tuple[Tensor, Tensor]:
        """Return the forgotten images' adversarial examples, and the original's labels for them."""
        images = request.forget.share(1)  # shuffled, so that the pilot stands for the rest
        found = list(self.attack(model, request, images[:PILOT], self.radius))
        radii = [radius for _, labels, radius in found for _ in range(len(labels))]
        median = radii[len(radii) // 2] if radii else self.radius
        for batch in images[PILOT:].parts(self.batch_size, shuffle=False):
            found += self.attack(model, request, batch, median)
        return torch.cat([x for x, _, _ in found]), torch.cat([y for _, y, _ in found])

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        examples, labels = self.examples(model, request)
        clean = request.retain + request.forget if self.with_forget_set else request.retain
        # Clean images and examples share each batch in proportion to their numbers.
        size = math.ceil(self.batch_size * len(clean) / (len(clean) + len(examples)))

        def example_rows() -> Iterator[Tensor]:
            while True:
                order = torch.randperm(len(examples), generator=request.generator)
                yield from upload(order, request.device).tensor_split(clean.steps(size))

        def losses() -> Iterator[Tensor]:
            batches = clean.batches(size, epochs=self.epochs, augment=True)
            for (x, y), rows in zip(batches, example_rows(), strict=False):
                x, y = torch.cat([x, examples[rows]]), torch.cat([y, labels[rows]])
                yield F.cross_entropy(model(x), y)

        optimizer = sgd(model.train().parameters(), self.lr, weight_decay=self.weight_decay)
        half = max(1, math.ceil(clean.steps(size, self.epochs) / 2))
        descend(optimizer, losses(), schedule=StepLR(optimizer, half, gamma=0.1))
        return model

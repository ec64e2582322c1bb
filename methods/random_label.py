from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench import (
    KINDS,
    Classifier,
    ForgetRequest,
    Kind,
    Search,
    Split,
    anneal,
    descend,
    sgd,
    upload,
)


def relabel(batch: Split, request: ForgetRequest) -> Tensor:
    """Return the labels, with a wrong retained class at random for each forgotten image."""
    labels, retained = batch.labels(), torch.tensor(request.retain_classes)
    own_is_retained = not request.forget_classes
    places = torch.randint(
        len(retained) - own_is_retained, labels.shape, generator=request.generator
    )
    drawn = upload(retained[places], labels.device)
    if own_is_retained:
        drawn += drawn >= labels  # this steps over the image's own class
    return torch.where(batch.forgotten(), drawn, labels)


def random_label_losses(
    model: Classifier, request: ForgetRequest, batches: Iterable[Split]
) -> Iterator[Tensor]:
    for batch in batches:
        yield F.cross_entropy(model(batch.inputs(augment=True)), relabel(batch, request))


@dataclass(frozen=True)
class RandomLabel:
    """Train on both sets, with random wrong labels on the forgotten images.

    Golatkar et al. 2020.
    """

    paper: ClassVar[str] = "https://arxiv.org/abs/1911.04933"
    supports: ClassVar[tuple[Kind, ...]] = KINDS
    lr: Annotated[float, Search(1e-5, 1, stronger="higher")] = 0.01
    epochs: Annotated[float, Search(0.25, 10, stronger="higher")] = 1
    batch_size: int = 64
    weight_decay: float = 5e-4

    def train(
        self,
        model: Classifier,
        request: ForgetRequest,
        weight_decay: float,
        before_step: Callable[[], None] | None = None,
    ) -> Classifier:
        both = request.forget + request.retain
        optimizer = sgd(model.train().parameters(), self.lr, weight_decay=weight_decay)
        batches = both.parts(self.batch_size, epochs=self.epochs)
        descend(
            optimizer,
            random_label_losses(model, request, batches),
            before_step=before_step,
            schedule=anneal(optimizer, both.steps(self.batch_size, self.epochs)),
        )
        return model

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        return self.train(model, request, self.weight_decay)

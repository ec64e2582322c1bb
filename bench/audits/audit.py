"""What an audit is, and what it is given. Register one in the group `unlearnbench.audits`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import torch.nn.functional as F
from torch import Tensor

from unlearnbench.models.classifier import Classifier
from unlearnbench.results.metric import Metric
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Split


class BatchOutputs(NamedTuple):
    """A model's outputs for some images, on the CPU."""

    labels: Tensor
    features: Tensor  # the encoder's, since whoever has the weights can take the adapter off
    middle: Tensor | None
    adapted: Tensor  # what the head was given
    head: tuple[Tensor, Tensor | None]  # its weight and bias

    @property
    def logits(self) -> Tensor:
        """They are computed when read, since with many classes they dwarf all else."""
        return F.linear(self.adapted, *self.head)

    def rows(self, mask: Tensor) -> "BatchOutputs":
        middle = None if self.middle is None else self.middle[mask]
        parts = self.labels[mask], self.features[mask], middle, self.adapted[mask]
        return BatchOutputs(*parts, self.head)


@dataclass(frozen=True)
class Predictions:
    """What one forward pass of a model gave, on the CPU."""

    labels: Tensor  # of the scored split, like the next two
    predicted: Tensor
    predicted_masked: Tensor  # with the forgotten outputs masked
    forgotten: BatchOutputs  # the scored split's forgotten images
    attack: BatchOutputs
    members: BatchOutputs | None
    weight: Tensor
    bias: Tensor | None


class Network(NamedTuple):
    """A whole model, from images to logits, with the parts that the protocol freezes."""

    model: Classifier  # in eval mode; an audit must not change it
    plain: bool  # whether it is nothing but weights in the original's architecture, and an adapter


@dataclass(frozen=True, eq=False)
class AuditedModel:
    """A method's result, the original or a retrained reference. Nothing runs until it is read.

    `with model.borrow() as classifier` gives the network itself, which an audit may train. Its
    weights are put back afterwards. It takes the same inputs as a method's model.
    """

    predict: Callable[[], Predictions]
    outputs: Callable[[Tensor], BatchOutputs]  # of the images with these indices
    borrow: Callable[[], AbstractContextManager[Classifier]]
    assemble: Callable[[], Network]
    key: str | None = None  # a digest of the weights and their features, where they can be cached
    encoder_key: str | None = None  # the same without the head; a head-only edit has the original's
    rows_deleted: bool = False  # its forgotten rows are stand-ins, which say nothing of it

    @cached_property
    def predictions(self) -> Predictions:
        return self.predict()

    @cached_property
    def network(self) -> Network:
        return self.assemble()


@dataclass(frozen=True)
class AuditInputs:
    task: Task
    seed: int
    model: AuditedModel  # the one to measure
    original: AuditedModel
    retrained: Sequence[AuditedModel]  # the references, without `model` if it is one of them
    split: Callable[[Tensor], Split]  # reads the images with these indices, such as a role's


class Missing(NamedTuple):
    """Returned in place of a figure that cannot be measured on this model."""

    reason: str


Readings = Mapping[str, float | Missing]


class Audit(Protocol):
    """It measures the method's model, and then the original and each reference in the same way.

    Three attributes are optional. With `full = True` it runs only under `--audits=full`. With
    `needs_references = True` it is skipped where there is no retrained model. `kinds` lists the
    forget sets that it applies to, which by default is classes alone.
    """

    @property
    def metrics(self) -> Mapping[str, Metric]: ...

    def __call__(self, seen: AuditInputs) -> Readings: ...

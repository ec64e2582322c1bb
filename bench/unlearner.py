"""The `Unlearner` protocol, and the data that a method is given."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from unlearnbench.models.classifier import Classifier

Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True, eq=False)
class SplitSource:
    """The harness's side of a split. Its readers take row numbers and return new tensors."""

    inputs: Callable[[Tensor, torch.Generator | None], Tensor]
    features: Callable[[Tensor], Tensor]
    labels: Tensor
    device: torch.device
    generator: torch.Generator


@dataclass(frozen=True, eq=False)
class Split:
    """Labelled images. Every tensor that it gives is the caller's own, on the request's device."""

    _pool: SplitSource = field(repr=False)
    _rows: Tensor = field(repr=False)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, selection: Tensor | slice) -> "Split":
        """The images that a mask, a tensor of positions or a slice picks."""
        picked = selection if isinstance(selection, slice) else selection.cpu()
        return replace(self, _rows=self._rows[picked])

    def __add__(self, other: "Split") -> "Split":
        if other._pool is not self._pool:
            raise ValueError("the validation split cannot be joined to the forget or retain split")
        return replace(self, _rows=torch.cat([self._rows, other._rows]))

    def sample(self, count: int) -> "Split":
        """`count` images at random, or all of them if there are fewer."""
        return self[torch.randperm(len(self), generator=self._pool.generator)[:count]]

    def share(self, fraction: float) -> "Split":
        """That fraction of the images, at random."""
        return self.sample(math.ceil(fraction * len(self)))

    def labels(self) -> Tensor:
        return self._pool.labels[self._rows].to(self._pool.device, non_blocking=True)

    def inputs(self, *, augment: bool = False) -> Tensor:
        """What the model takes, for all of these images at once."""
        return self._pool.inputs(self._rows, self._pool.generator if augment else None)

    def features(self) -> Tensor:
        """The original encoder's outputs, from the cache: (images, features)."""
        return self._pool.features(self._rows)

    def steps(self, size: int, epochs: float = 1) -> int:
        """How many batches of at most `size` make that many epochs."""
        if size < 1:
            raise ValueError(f"a batch must hold at least one image, not {size}")
        return math.ceil(epochs * math.ceil(len(self) / size))

    def _positions(self, size: int, epochs: float, shuffle: bool) -> Iterator[Tensor]:
        count, generator = len(self), self._pool.generator
        for done in range(0, self.steps(size, epochs), self.steps(size) or 1):
            order = torch.randperm(count, generator=generator) if shuffle else torch.arange(count)
            yield from order.tensor_split(self.steps(size))[: self.steps(size, epochs) - done]

    def batches(
        self, size: int, *, epochs: float = 1, augment: bool = False, shuffle: bool = True
    ) -> Iterator[Batch]:
        """(inputs, labels) in batches of nearly equal length, none longer than `size`."""
        for positions in self._positions(size, epochs, shuffle):
            batch = self[positions]
            yield batch.inputs(augment=augment), batch.labels()

    def cycle(self, size: int, *, augment: bool = False) -> Iterator[Batch]:
        """Batches without end, to pair with another split's."""
        while len(self):
            yield from self.batches(size, augment=augment)

    def feature_batches(self, size: int, *, epochs: float = 1) -> Iterator[Batch]:
        """(features, labels), shuffled, for methods that train the head alone."""
        features, labels = self.features(), self.labels()
        for positions in self._positions(size, epochs, shuffle=True):
            rows = positions.to(features.device, non_blocking=True)
            yield features.index_select(0, rows), labels.index_select(0, rows)


@dataclass(frozen=True)
class ForgetRequest:
    forget_classes: list[int]
    retain_classes: list[int]
    forget: Split
    retain: Split
    validation: Split
    device: torch.device
    generator: torch.Generator  # seeded, on the CPU
    input_range: tuple[float, float] | None  # None where inputs are a frozen part's outputs

    def is_forgotten(self, labels: Tensor) -> Tensor:
        """A mask over `labels`."""
        return torch.stack([labels == label for label in self.forget_classes]).any(0)


@runtime_checkable
class Unlearner(Protocol):
    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        """Return a model that has forgotten `request.forget_classes`. `model` may be changed."""

"""The `Unlearner` protocol, and the data that a method is given."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.reduction import ForkingPickler
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, TensorDataset

from unlearnbench.models.classifier import Classifier
from unlearnbench.results.fields import Kind
from unlearnbench.runtime.device import upload

Batch = tuple[Tensor, Tensor]
WORKER_OPTIONS = {"num_workers", "persistent_workers", "prefetch_factor", "worker_init_fn"}
WORKER_OPTIONS |= {"multiprocessing_context", "timeout", "pin_memory"}


@dataclass(frozen=True, eq=False)
class SplitSource:
    """The harness's side of a split. Its readers take row numbers and return new tensors."""

    inputs: Callable[[Tensor, torch.Generator | None], Tensor]
    features: Callable[[Tensor], Tensor]
    labels: Tensor
    forgotten: Tensor  # for each row, whether it is to be forgotten
    device: torch.device
    generator: torch.Generator


@dataclass(frozen=True, eq=False)
class Split:
    """Labelled images. Every tensor that it gives is the caller's own, on the request's device."""

    _source: SplitSource = field(repr=False)
    _rows: Tensor = field(repr=False)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, selection: Tensor | slice) -> "Split":
        """Return the images that a mask, a tensor of positions or a slice picks."""
        picked = selection if isinstance(selection, slice) else selection.cpu()
        return replace(self, _rows=self._rows[picked])

    def __deepcopy__(self, memo: object) -> "Split":
        return self  # it cannot be changed, and a copy would take the whole data set along

    def __add__(self, other: "Split") -> "Split":
        if other._source is not self._source:
            raise ValueError("the validation split cannot be joined to the forget or retain split")
        return replace(self, _rows=torch.cat([self._rows, other._rows]))

    def sample(self, count: int) -> "Split":
        """Return `count` images at random, or all of them if there are fewer."""
        return self[torch.randperm(len(self), generator=self._source.generator)[:count]]

    def share(self, fraction: float) -> "Split":
        """Return that fraction of the images, at random."""
        return self.sample(math.ceil(fraction * len(self)))

    def labels(self) -> Tensor:
        return upload(self._source.labels.take(self._rows), self._source.device)

    def forgotten(self) -> Tensor:
        """Return a mask of the images that are to be forgotten, for any kind of request."""
        return upload(self._source.forgotten[self._rows], self._source.device)

    def inputs(self, *, augment: bool = False) -> Tensor:
        """Return what the model takes, for all of these images at once."""
        return self._source.inputs(self._rows, self._source.generator if augment else None)

    def features(self) -> Tensor:
        """Return the original encoder's outputs, from the cache: (images, features)."""
        return self._source.features(self._rows)

    def steps(self, size: int, epochs: float = 1) -> int:
        """Return how many batches of at most `size` make that many epochs."""
        if size < 1:
            raise ValueError(f"a batch must hold at least one image, not {size}")
        return math.ceil(epochs * math.ceil(len(self) / size))

    def _dealt(self, values: Tensor, size: int, epochs: float, shuffle: bool) -> Iterator[Tensor]:
        """Yield each batch's part of `values`, which has one for each image."""
        count, generator = len(self), self._source.generator
        for done in range(0, self.steps(size, epochs), self.steps(size) or 1):
            order = values[torch.randperm(count, generator=generator)] if shuffle else values
            yield from order.tensor_split(self.steps(size))[: self.steps(size, epochs) - done]

    def parts(self, size: int, *, epochs: float = 1, shuffle: bool = True) -> Iterator["Split"]:
        """Yield each batch as a split of its own, for a method that needs more than its labels."""
        return (
            Split(self._source, rows) for rows in self._dealt(self._rows, size, epochs, shuffle)
        )

    def batches(
        self, size: int, *, epochs: float = 1, augment: bool = False, shuffle: bool = True
    ) -> Iterator[Batch]:
        """Yield (inputs, labels) in batches of nearly equal length, none longer than `size`."""
        for part in self.parts(size, epochs=epochs, shuffle=shuffle):
            yield part.inputs(augment=augment), part.labels()

    def loader(
        self, batch_size: int, *, shuffle: bool = True, augment: bool = False, **options: Any
    ) -> DataLoader[tuple[Tensor, int]]:
        """Return a torch DataLoader of (inputs, labels). `options` go to its constructor.

        It starts no workers, whatever they ask for: a whole batch is made at once on the device.
        """
        options = {name: value for name, value in options.items() if name not in WORKER_OPTIONS}
        sampled = {"sampler", "batch_sampler"} & set(options)
        usual: dict[str, Any] = {
            "shuffle": shuffle and not sampled,
            "generator": self._source.generator,
            "collate_fn": Examples.stacked,
        }
        return DataLoader(SplitDataset(self, augment), batch_size, **usual | options)

    def cycle(self, size: int, *, augment: bool = False) -> Iterator[Batch]:
        """Yield batches without end, to pair with another split's."""
        while len(self):
            yield from self.batches(size, augment=augment)

    def feature_batches(self, size: int, *, epochs: float = 1) -> Iterator[Batch]:
        """Yield (features, labels), shuffled, for methods that train the head alone."""
        features, labels = self.features(), self.labels()
        for positions in self._dealt(torch.arange(len(self)), size, epochs, shuffle=True):
            rows = upload(positions, features.device)
            yield features.index_select(0, rows), labels.index_select(0, rows)


@dataclass(frozen=True)
class Examples(Sequence[tuple[Tensor, int]]):
    """A batch that was read in one go. Another collate function sees single CPU examples."""

    inputs: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, place: Any) -> Any:
        return self.inputs[place].cpu(), int(self.labels[place])

    def stacked(self) -> list[Tensor]:
        return [self.inputs, upload(self.labels, self.inputs.device)]


class SplitDataset(Dataset[tuple[Tensor, int]]):
    """A split as a torch Dataset. As in torchvision's, `targets` may be replaced."""

    def __init__(self, split: Split, augment: bool):
        self.split, self.augment, self.targets = split, augment, split.labels().cpu()

    def __len__(self) -> int:
        return len(self.split)

    def __getitems__(self, places: Sequence[int]) -> Examples:
        rows = torch.as_tensor(places, dtype=torch.long)
        inputs = self.split[rows].inputs(augment=self.augment)
        return Examples(inputs, torch.as_tensor(self.targets)[rows])

    def __getitem__(self, place: int) -> Any:
        return self.__getitems__([int(place)])[0]

    def for_another_process(self) -> tuple[type, Batch]:
        """Another loader's workers cannot reach the harness unless forked, so they get a copy."""
        examples = self.__getitems__(range(len(self)))
        self.sent = examples.inputs.cpu(), examples.labels  # alive until the worker has started
        return TensorDataset, self.sent


ForkingPickler.register(SplitDataset, SplitDataset.for_another_process)


@dataclass(frozen=True)
class ForgetRequest:
    """For images and subjects, `forget_classes` is empty and every class is retained."""

    forget_classes: list[int]
    retain_classes: list[int]
    forget: Split
    retain: Split
    validation: Split
    device: torch.device
    generator: torch.Generator  # seeded, on the CPU
    input_range: tuple[float, float] | None  # None where inputs are a frozen part's outputs
    kind: Kind = "classes"

    def is_forgotten(self, labels: Tensor) -> Tensor:
        """Return a mask of the labels whose whole class is forgotten."""
        masks = [labels == label for label in self.forget_classes]
        return torch.stack(masks).any(0) if masks else torch.zeros_like(labels, dtype=torch.bool)


@runtime_checkable
class Unlearner(Protocol):
    """A method. It may list in `supports` the kinds of request it takes; by default, classes."""

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        """Return a model that has forgotten `request.forget`. `model` may be changed."""

"""What is to be forgotten: classes, images or subjects."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from unlearnbench.data.batches import Images
from unlearnbench.data.labels import plain
from unlearnbench.errors import BenchError, unknown
from unlearnbench.results.fields import Kind


class ForgetSet(Protocol):
    """Its kind selects the audits, the checks and the ranking. Masks are over all images."""

    @property
    def kind(self) -> Kind: ...

    def names(self, images: Images) -> list[str]:
        """Return what the protocol records of it."""

    def forgotten(self, images: Images, seed: int) -> Tensor:
        """Return a mask of the images that are to be forgotten in the run with this seed."""

    def retained(self, images: Images) -> Tensor:
        """Return a mask of the images that a retrained model may be trained on."""


class Classes(tuple[int, ...]):
    """Whole classes, by their numbers."""

    kind: Kind = "classes"

    def names(self, images: Images) -> list[str]:
        return [images.dataset.classes[label] for label in self]

    def forgotten(self, images: Images, seed: int) -> Tensor:
        return ~self.retained(images)

    def retained(self, images: Images) -> Tensor:
        return torch.from_numpy(np.isin(images.labels.numpy(), self, invert=True))


def rejoined(names: Sequence[str], classes: Sequence[str]) -> Iterator[str]:
    """Options are split at commas. Put a name like "tench, Tinca tinca" together again."""
    with_commas = {tuple(map(plain, name.split(","))): name for name in classes if "," in name}
    start = 0
    while start < len(names):
        runs = (tuple(map(plain, names[start:end])) for end in range(len(names), start, -1))
        run = next((run for run in runs if run in with_commas), None) if with_commas else None
        yield with_commas[run] if run else names[start]
        start += len(run) if run else 1


def forget_set(names: Sequence[str], classes: Sequence[str], suite: str) -> Classes:
    """Return the classes with these names or numbers. A name wins over a number."""
    numbers = {str(label): label for label in range(len(classes))}
    numbers |= {plain(name): label for label, name in enumerate(classes)}
    numbers |= {name: label for label, name in enumerate(classes)}
    chosen: list[int] = []
    for name in rejoined(names, classes):
        label = numbers.get(name, numbers.get(plain(name)))
        if label is None:
            raise unknown("class", name, classes, f"--forget on {suite}")
        if label in chosen:
            raise BenchError(f"--forget on {suite} names {classes[label]!r} twice")
        chosen.append(label)
    if not chosen:
        raise BenchError(f"name the classes that {suite} should forget, with --forget")
    if len(chosen) == len(classes):
        raise BenchError(f"--forget names every class of {suite}; at least one must be retained")
    return Classes(sorted(chosen))

"""Forget sets of images and of subjects: those that a user lists, and those that coins draw."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unlearnbench.data.batches import Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.identity import find_images, find_subjects, picture_numbers, with_copies
from unlearnbench.data.names import Listed, read_names
from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError
from unlearnbench.results.fields import Kind
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.suite import TaskOptions

MAX_NAMED = 10  # a protocol records a longer list of subjects by its digest
WRONG_SHARE = 0.3  # of a pool's images or subjects, which are given wrong labels


@dataclass(frozen=True, eq=False)
class Samples:
    """The images that a user listed, or those of the listed subjects."""

    kind: Kind
    training: Tensor  # a mask of those that the original was trained on, which are forgotten
    listed: Tensor  # a mask of all of them; the rest are a subject's images in other splits

    def names(self, images: Images) -> list[str]:
        dataset, index = images.dataset, self.listed.numpy()
        if self.kind == "images" or dataset.subjects is None:
            return [f"{index.sum():,} images ({digest(dataset.hashes[index].tobytes())[:12]})"]
        subjects = sorted(set(dataset.subjects[index].tolist()))
        if len(subjects) > MAX_NAMED:
            return [f"{len(subjects):,} subjects ({digest(subjects)[:12]})"]
        return [subject[:300] for subject in subjects]

    def forgotten(self, images: Images, seed: int) -> Tensor:
        return self.training

    def retained(self, images: Images) -> Tensor:
        return ~self.listed

    def rearranged(self, roles: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the roles with the forgotten images in `fit`, and no listed image in another."""
        found = {role: index[~self.listed[index]] for role, index in roles.items()}
        return found | {
            "fit": torch.cat([found["fit"], self.training.nonzero()[:, 0]]).sort().values
        }


def listed_subjects(words: Sequence[str], dataset: Dataset) -> list[Listed]:
    """Return the subjects that the words name. Each word is a subject, or a file of them."""
    subjects = [] if dataset.subjects is None else dataset.subjects.tolist()
    known, typed = {name.casefold() for name in subjects}, [word.casefold() for word in words]
    for name in sorted(name for name in set(subjects) if "," in name):
        parts = [part.strip() for part in name.casefold().split(",")]
        if any(typed[start : start + len(parts)] == parts for start in range(len(typed))):
            raise BenchError(
                f"--forget-subjects splits {name!r} at its comma; list the subjects in a file, "
                "one to a line, and give that file"
            )
    listed = []
    for word in words:
        is_file = os.path.isfile(word)  # noqa: PTH113 (a name may be too long)
        if word.casefold() not in known and (is_file or word.endswith((".txt", ".csv"))):
            listed += read_names(Path(word))
        else:
            listed.append(Listed("--forget-subjects", word))
    return listed


def listed_samples(options: TaskOptions, dataset: Dataset) -> Samples:
    kind: Kind = "images" if options.forget_images else "subjects"
    if options.forget_images:
        index = find_images(dataset, read_names(Path(options.forget_images)))
    else:
        index = find_subjects(dataset, listed_subjects(options.forget_subjects, dataset))
    in_training = np.isin(dataset.splits, ["train", "all"])
    outside = index[~in_training[index]]
    if len(outside) == len(index) or (len(outside) and kind == "images"):
        raise BenchError(
            f"{dataset.names[outside[0]]} is in the {dataset.splits[outside[0]]} split, so the "
            f"original was not trained on it; --forget-{kind} needs images of the train split"
        )
    listed = np.zeros(len(dataset), bool)
    listed[with_copies(dataset, index)] = True
    return Samples(kind, torch.from_numpy(listed & in_training), torch.from_numpy(listed))


def draws(count: int, *key: object) -> Tensor:
    """Return numbers in 0..1 that depend on `key` alone, in any version of any library."""
    raw = hashlib.shake_128(digest(*key).encode()).digest(4 * count)
    return torch.from_numpy(np.frombuffer(raw, "<u4") / 2**32)


@dataclass(frozen=True, eq=False)
class Coins:
    """A coin says for each unit of a pool whether it is trained on and then forgotten.

    A unit is an image or a subject. The other side of the pool is seen by no model and no method,
    so a model that has forgotten exactly is independent of the coins.
    """

    kind: Kind
    base: Tensor  # the retain set
    pool: Tensor
    units: Tensor  # for each image of the pool, the number of its unit
    split: str  # each split has its own coins, so that tuning never sees those that score

    @classmethod
    def of(cls, dataset: Dataset, base: Tensor, pool: Tensor, split: str) -> "Coins":
        if dataset.subjects is None:
            # Copies of one picture share a coin, or they would lie on both sides.
            names: Array = picture_numbers(dataset)[pool.numpy()]
        else:
            names = dataset.subjects[pool.numpy()]
        units = torch.from_numpy(np.unique(names, return_inverse=True)[1])
        return cls("images" if dataset.subjects is None else "subjects", base, pool, units, split)

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def mislabelled(self) -> Tensor:
        """A mask over the pool. Wrong labels are memorised most, and stand for the worst case."""
        return (draws(self.count, "mislabelled").argsort() < WRONG_SHARE * self.count)[self.units]

    def with_wrong_labels(self, labels: Tensor, classes: int) -> Tensor:
        """Return all images' labels, with each mislabelled unit's moved on by a random offset."""
        offsets = 1 + (draws(self.count, "offsets") * (classes - 1)).long()[self.units]
        return labels.index_add(0, self.pool, offsets * self.mislabelled) % classes

    def heads(self, seed: int) -> Tensor:
        """Return a mask over the pool of what is trained on and then forgotten."""
        return (draws(self.count, "coins", self.split, seed) < 0.5)[self.units]

    def trained_on(self, seed: int) -> Tensor:
        return torch.cat([self.base, self.pool[self.heads(seed)]]).sort().values

    def names(self, images: Images) -> list[str]:
        return [f"half of {self.count:,} {self.kind}"]

    def forgotten(self, images: Images, seed: int) -> Tensor:
        return torch.isin(torch.arange(len(images.labels)), self.pool[self.heads(seed)])

    def retained(self, images: Images) -> Tensor:
        return torch.isin(torch.arange(len(images.labels)), self.base)

"""A suite's models, known by their keys and loaded only when something needs them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import nn

from unlearnbench.models.classifier import Classifier
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import off_the_clock


@dataclass(frozen=True)
class LazyModel:
    key: str  # a digest of all that determines the encoder
    device: torch.device
    load: Callable[[], Classifier]
    load_head: Callable[[], nn.Linear] | None = None  # where that is cheaper than `load`
    rows_deleted: bool = False  # its forgotten rows are stand-ins, and say nothing of the model
    weights: str = ""  # of a user's checkpoint: a digest that is the same on every machine

    @cached_property
    def model(self) -> Classifier:
        """The harness's own copy. It is never handed to a method."""
        with off_the_clock(), isolated(0):
            return self.load().to(self.device).eval().requires_grad_(False)

    @cached_property
    def _head(self) -> nn.Linear:
        with isolated(0):
            return self.load_head().to(self.device) if self.load_head else self.model.head

    def head(self) -> nn.Linear:
        return copy.deepcopy(self._head).requires_grad_(True)


@dataclass(frozen=True)
class ModelSet:
    """Where a suite's original and retrained models come from. Both are asked for by seed."""

    name: str
    digest: str  # of the recipe or the weights, with prompts and preprocessing
    train: str  # what methods may train unless `--train` says otherwise
    original: Callable[[int], LazyModel]
    retrained: Callable[[int], LazyModel] | None = None
    reference_seeds: tuple[int, ...] = ()
    recipe: str | None = None
    retraining_seconds: Callable[[], float] | None = None
    trained_on_fit: bool = False  # whether the fit images are the original's training images
    # Reads another checkpoint of this architecture, given its rows' classes if they differ.
    load: Callable[[Path, Sequence[str] | None], LazyModel] | None = None
    may_be_misread: bool = False  # whether the classes' order and preprocessing are a user's word

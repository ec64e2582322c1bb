"""A suite's models, known by their keys and loaded only when something needs them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from unlearnbench.models.classifier import Classifier
from unlearnbench.models.last_block import cut
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import off_the_clock
from unlearnbench.system.files import public_path


@dataclass(frozen=True)
class LazyModel:
    key: str  # a digest of all that determines the encoder
    device: torch.device
    load: Callable[[], Classifier]
    load_head: Callable[[], nn.Linear] | None = None  # where that is cheaper than `load`
    rows_deleted: bool = False  # its forgotten rows are stand-ins, and say nothing of the model
    weights: str = ""  # of a user's checkpoint: a digest of its values, whatever its format
    sha256: str = ""  # of that checkpoint's bytes, as `CheckpointFiles.sha256` defines it
    path: Path | None = None

    @property
    def file(self) -> str:
        """The checkpoint's name, without the folders that could name the user."""
        return public_path(self.path) if self.path else ""

    @cached_property
    def model(self) -> Classifier:
        """The harness's own copy. It is never handed to a method."""
        with off_the_clock(), isolated(0):
            return self.load().to(self.device).eval().requires_grad_(False)

    @cached_property
    def halves(self) -> tuple[nn.Module, nn.Module]:
        """The encoder's trunk and its last block, for `--train=last-block`."""
        with off_the_clock(), isolated(0):
            return cut(self.model.encoder)

    @cached_property
    def _head(self) -> nn.Linear:
        with isolated(0):
            return self.load_head().to(self.device) if self.load_head else self.model.head

    def head(self) -> nn.Linear:
        return copy.deepcopy(self._head).requires_grad_(True)


@dataclass(frozen=True)
class Normalization:
    """What a user's model takes from inputs of range 0..1, and then divides them by."""

    mean: list[float]
    std: list[float]
    stated: bool  # whether the user gave these values
    suggested: tuple[list[float], list[float]] | None = None  # by the architecture's library
    grey: bool = False  # whether the model takes one channel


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
    normalization: Normalization | None = None
    # Writes a method's result in the original's format, given what the method could train.
    save: Callable[[Classifier, str, Path], None] | None = None
    check_output: Callable[[Path], None] | None = None  # raises what `save` would, of the path
    native: Callable[[Path], nn.Module] | None = None  # reads a checkpoint into the user's own net
    training: Tensor | None = None  # of a user's model: all images that it was trained on
    prompts: tuple[str, ...] | None = None  # of zero-shot CLIP, one for each class
    embed: Callable[[Sequence[str]], nn.Linear] | None = None  # makes a head of other prompts

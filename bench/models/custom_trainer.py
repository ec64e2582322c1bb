"""Retrained references from a user's training function, made when needed and cached."""

import inspect
import json
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import Dataset

from unlearnbench.data.large_images import LargeImages
from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError
from unlearnbench.models.custom_format import CustomFormat
from unlearnbench.models.headless import resize_heads
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import off_the_clock, timed
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.hashing import code_digest, digest, file_digest

RESULT = "the trainer's model"

Train = Callable[[nn.Module, Dataset[tuple[Tensor, int]], int], nn.Module]


@dataclass(eq=False)
class TrainingData(Dataset[tuple[Tensor, int]]):
    """Pairs of a normalised input on the CPU and the number of its output. It can be pickled."""

    pixels: Array | LargeImages
    index: Array
    targets: list[int]
    normalize: nn.Module

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> tuple[Tensor, int]:
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[Tensor, int]]:
        """Return a batch at once. A `DataLoader` calls this."""
        images = torch.from_numpy(self.pixels[self.index[np.array(positions)]])
        inputs = self.normalize(images.permute(0, 3, 1, 2) / 255).contiguous()
        return [(x, self.targets[n]) for x, n in zip(inputs, positions, strict=True)]


def trainer_digest(train: Callable[..., Any]) -> str:
    """Digest a function's code, the files that it imports, and the plain values that it reads."""

    def plain(values: dict[str, Any]) -> dict[str, str]:
        kinds = bool | int | float | str | tuple
        return {name: repr(value) for name, value in values.items() if isinstance(value, kinds)}

    if isinstance(train, partial):
        return digest(trainer_digest(train.func), repr(train.args), repr(train.keywords))
    function = inspect.unwrap(train)
    if not inspect.isfunction(function):  # a method, or an object that can be called
        owner = getattr(function, "__self__", function)
        return digest(code_digest([type(owner)]), plain(getattr(owner, "__dict__", {})))
    read = inspect.getclosurevars(function)
    values = plain({**read.globals, **read.nonlocals})
    values.pop("__file__", None)
    try:
        source = inspect.getsource(function)
    except OSError:  # it was typed at a prompt
        source = repr((function.__code__.co_code, function.__code__.co_consts))
    # `code_digest` starts from the module of a class.
    module = code_digest([type("Trainer", (), {"__module__": function.__module__})])
    return digest(module, source, values)


class CustomTrainer:
    """Trains the user's architecture on the images in `index`."""

    def __init__(self, train: Train, models: CustomFormat, index: Tensor):
        self.train, self.models, self.index = train, models, index
        self.digest = trainer_digest(train)
        self._made: dict[int, tuple[LazyModel, float]] = {}

    def data(self) -> TrainingData:
        images, outputs = self.models.images, self.models.outputs
        pixels = images.dataset.pixels() if images.dataset.small else images.dataset.large
        labels = images.labels[self.index].tolist()
        targets = [outputs[label] for label in labels] if outputs else labels
        return TrainingData(pixels, self.index.numpy(), targets, self.models.architecture.normalize)

    def fresh_net(self) -> nn.Module:
        architecture, head = self.models.architecture, self.models.original.head()
        net, rows = architecture.source.build().train(), torch.empty(self.models.width, 0)
        kinds = ["weight"] if head.bias is None else ["weight", "bias"]
        shapes = {f"{name}.{kind}": rows for name in architecture.heads for kind in kinds}
        resize_heads(net, architecture.heads, shapes)
        if hasattr(net, "save_pretrained"):  # its built-in loss reads the number of classes here
            for holder in (net, net.config):
                holder.num_labels = self.models.width  # type: ignore[assignment, union-attr]
        return net

    def _write(self, seed: int, path: Path) -> None:
        data, device = self.data(), self.models.images.device
        with isolated(seed), progress(f"retraining, seed {seed}", len(data)):
            net = self.fresh_net()
            try:
                trained, seconds = timed(lambda: self.train(net, data, seed), device)
            except (Exception, SystemExit) as error:  # the user's own code
                where = "".join(traceback.format_tb(error.__traceback__)[3:7]).rstrip()
                raise BenchError(
                    f"the trainer raised {type(error).__name__}: {error}\n{where}"
                ) from error
        if not isinstance(trained, nn.Module):
            found = (
                "None; is `return model` missing?" if trained is None else type(trained).__name__
            )
            raise BenchError(f"the trainer must return the trained model, but returned {found}")
        _, held = self.models.architecture.checkpoint(trained.state_dict(), RESULT)
        weights = {name: value.cpu().contiguous().clone() for name, value in held.weights.items()}
        save_file(weights, path)
        try:
            values = self.models.load(path).weights
        except BenchError as error:
            raise BenchError(str(error).replace(str(path), RESULT)) from error
        if values == self.models.original.weights:
            raise BenchError("the trainer returned the original's weights; it must train on `data`")
        save_file(weights, path, {"made": json.dumps([values, seconds])})

    def _reference(self, seed: int) -> tuple[LazyModel, float]:
        def read(path: Path) -> tuple[LazyModel, float]:
            with safe_open(path, "pt") as file:
                weights, seconds = json.loads(file.metadata()["made"])
            model = LazyModel(
                digest(key, file_digest(path)),
                self.models.images.device,
                lambda: self.models.load(path).load(),
                weights=weights,
            )
            return model, seconds

        if seed not in self._made:
            images, net = self.models.images, self.models.architecture.code_key()
            data = images.dataset.digest, self.index.tolist(), self.models.outputs
            head = self.models.width, self.models.original.head().bias is None
            key = digest(self.digest, net, head, data, seed)
            with off_the_clock():
                write = partial(self._write, seed)
                self._made[seed] = cache.entry("models", f"{key}.safetensors", write, read)
        return self._made[seed]

    def reference(self, seed: int) -> LazyModel:
        return self._reference(seed)[0]

    def seconds(self) -> float:
        """Return how long the first reference took, when it was trained."""
        return self._reference(0)[1]

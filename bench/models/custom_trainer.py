"""Retrained references from a user's training function, made when needed and cached."""

import copy
import filecmp
import json
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import Dataset

from unlearnbench.data.training_data import TrainingData
from unlearnbench.errors import BenchError
from unlearnbench.models.checkpoint import Checkpoint, weights_digest
from unlearnbench.models.custom_format import CustomFormat
from unlearnbench.models.export import close
from unlearnbench.models.files_read import files_read
from unlearnbench.models.function_digest import source_digest, state_digest
from unlearnbench.models.headless import resize_heads
from unlearnbench.models.model_set import LazyModel
from unlearnbench.models.transformers_models import set_outputs
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import off_the_clock, timed
from unlearnbench.system import cache
from unlearnbench.system.files import writing
from unlearnbench.system.hashing import digest, file_digest, state_of_file

RESULT = "the trainer's model"
WARM_START = (
    "a reference must never have seen what is forgotten, so train the model that is passed in, "
    "from scratch or from the weights that the original's training started from"
)

Train = Callable[[nn.Module, Dataset[tuple[Tensor, int]], int], nn.Module]


@contextmanager
def protecting(files: Sequence[Path]) -> Iterator[None]:
    """Put these files back if they are changed. A training script often saves over its last run."""
    with tempfile.TemporaryDirectory() as scratch:
        copies = {file: Path(shutil.copy2(file, scratch)) for file in files}
        try:
            yield
        finally:
            changed = [
                f for f, kept in copies.items() if not (f.is_file() and filecmp.cmp(f, kept))
            ]
            for file in changed:
                with writing(file):
                    shutil.copy2(copies[file], file)
    if changed:
        raise BenchError(
            f"the trainer wrote over {changed[0]}, now restored; it must not save there"
        )


def net_digest(net: nn.Module) -> str:
    made = ((name, p) for name, p in net.named_parameters() if not nn.parameter.is_lazy(p))
    return weights_digest({name: value.detach().cpu() for name, value in made})


def refuse_weights(original: str, net: nn.Module, keys: object) -> None:
    """A hook on `load_state_dict`. It sees what `files_read` cannot: a copy in another format."""
    if net_digest(net) == original:
        raise BenchError(f"it loaded the original's weights; {WARM_START}")


class CustomTrainer:
    """Trains the user's architecture on the images in `index`."""

    def __init__(self, train: Train, models: CustomFormat, index: Tensor):
        self.train, self.models, self.index = train, models, index
        self.digest, architecture, images = source_digest(train), models.architecture, models.images
        make = architecture.source.constructor
        code = self.digest, state_digest(train), source_digest(make), architecture.code_key()
        head = models.width, models.outputs, models.original.head().bias is None
        self.key = digest(code, head, images.dataset.digest, index.tolist())
        self.folder = architecture.source.folder.absolute()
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
        set_outputs(net, self.models.width)
        return net

    def refuse_original(self, read: Iterable[Path]) -> None:
        for file in sorted(read):
            if any(filecmp.cmp(file, own, shallow=False) for own in self.models.files.weights):
                raise BenchError(f"the trainer read the original's weights in {file}; {WARM_START}")

    def _write(self, seed: int, path: Path) -> None:
        data, device = self.data(), self.models.images.device
        print(f"training a reference on {len(data):,} images, seed {seed}", file=sys.stderr)
        originals = [*self.models.files.weights, *self.models.files.others]
        original = net_digest(self.models.native(self.models.files.path))
        with isolated(seed), protecting(originals), files_read() as inputs:
            net = self.fresh_net()
            net.register_load_state_dict_post_hook(partial(refuse_weights, original))
            try:
                trained, seconds = timed(lambda: self.train(net, data, seed), device)
            except (Exception, SystemExit) as error:  # the user's own code
                where = "".join(traceback.format_tb(error.__traceback__)[3:7]).rstrip()
                raise BenchError(
                    f"the trainer raised {type(error).__name__}: {error}\n{where}"
                ) from error
        self.refuse_original(inputs)
        if not isinstance(trained, nn.Module):
            found = (
                "None; is `return model` missing?" if trained is None else type(trained).__name__
            )
            raise BenchError(f"the trainer must return the trained model, but returned {found}")
        net, held = self.models.architecture.checkpoint(trained.state_dict(), RESULT)
        if held.extra:
            self._check_extra_state(net, held)
        weights = {name: value.cpu().contiguous().clone() for name, value in held.weights.items()}
        save_file(weights, path)
        try:
            values = self.models.load(path).weights
        except BenchError as error:
            raise BenchError(str(error).replace(str(path), RESULT)) from error
        if values == self.models.original.weights:
            raise BenchError("the trainer returned the original's weights; it must train on `data`")
        # Paths start from the suite's folder, so that a copy of the project checks its own files.
        names = (f.relative_to(self.folder) if f.is_relative_to(self.folder) else f for f in inputs)
        states = {str(name): state_of_file(self.folder / name) for name in names}
        save_file(weights, path, {"made": json.dumps([values, seconds, states])})

    @torch.no_grad()
    def _check_extra_state(self, net: nn.Module, held: Checkpoint) -> None:
        """Raise if the outputs depend on trained state that is no tensor, and so is not cached."""
        architecture, bare = self.models.architecture, copy.deepcopy(net)
        held.load_into(net)
        bare.load_state_dict(held.weights, strict=False)
        one, other = (
            architecture.classifier(n, RESULT)(architecture.examples) for n in (net, bare)
        )
        if not close(one, other):
            raise BenchError(
                f"{RESULT} needs what `get_extra_state` returns, and only tensors are cached; "
                "keep that state in a buffer, or give the reference as a checkpoint"
            )

    def _reference(self, seed: int) -> tuple[LazyModel, float]:
        key = digest(self.key, seed)

        def read(path: Path) -> tuple[LazyModel, float]:
            with safe_open(path, "pt") as file:
                weights, seconds, states = json.loads(file.metadata()["made"])
            if any(state_of_file(self.folder / name) != old for name, old in states.items()):
                raise ValueError("a file that the trainer read has changed")  # so it runs again
            self.refuse_original(self.folder / name for name in states)
            model = LazyModel(
                digest(key, file_digest(path)),
                self.models.images.device,
                lambda: self.models.load(path).load(),
                weights=weights,
            )
            return model, seconds

        if seed not in self._made:
            with off_the_clock():
                write = partial(self._write, seed)
                self._made[seed] = cache.entry("models", f"{key}.safetensors", write, read)
        return self._made[seed]

    def reference(self, seed: int) -> LazyModel:
        return self._reference(seed)[0]

    def seconds(self) -> float:
        """Return how long the first reference took, when it was trained."""
        return self._reference(0)[1]

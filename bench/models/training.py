"""Train a suite's network from scratch, by a recipe."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import Tensor

from unlearnbench.data.batches import Images
from unlearnbench.models.architectures import NETS
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.muon import Muon
from unlearnbench.models.optim import descend, rate_shares, sgd
from unlearnbench.models.recipe import Recipe
from unlearnbench.runtime.device import upload
from unlearnbench.runtime.replay import Replayed, replays
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.files import write_file

WARM_UP = 0.05  # share of the steps over which the rate rises; it then falls linearly to 0
CHECKPOINT_SECONDS = 5  # the least time between two checkpoints
BYTES_PER_PIXEL_AND_CHANNEL = 256  # of the first layer; enough for a step of a ResNet-18


def new_model(recipe: Recipe, classes: int, seed: int = 0) -> Classifier:
    with isolated(seed):
        return NETS[recipe.net](classes, recipe.width)


class Trainer:
    """Each epoch depends on the seed and the state before it alone, so training can resume."""

    def __init__(self, recipe: Recipe, images: Images, index: Tensor, seed: int):
        self.recipe, self.images, self.index, self.seed = recipe, images, index, seed
        self.model = new_model(recipe, len(images.dataset.classes), seed).to(images.device)
        self.parameters: list[Tensor] = list(self.model.parameters())
        self.optimizer = (
            Muon(self.parameters, recipe.lr, recipe.filter_lr, recipe.weight_decay)
            if recipe.filter_lr
            else sgd(self.parameters, recipe.lr, weight_decay=recipe.weight_decay)
        )
        self.rates = [group["lr"] for group in self.optimizer.param_groups]
        self.steps = math.ceil(len(index) / recipe.batch_size)
        self.replayed = Replayed(self.step, images.device)

    def batches(self, epoch: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield each step's inputs, its labels, and its share of the full learning rate."""
        generator = torch.Generator().manual_seed(1000 * self.seed + epoch)
        order = self.index[torch.randperm(len(self.index), generator=generator)]
        scale, device = self.recipe.scales[epoch], self.images.device
        done = (epoch + (torch.arange(self.steps) + 0.5) / self.steps) / len(self.recipe.scales)
        shares = upload(rate_shares(done, WARM_UP), device)
        labels = upload(self.images.labels[order], device).tensor_split(self.steps)
        for batch, truth, share in zip(order.tensor_split(self.steps), labels, shares, strict=True):
            inputs = self.images.take(batch, generator)
            if scale != 1:
                inputs = F.interpolate(inputs, scale_factor=scale, mode="bilinear")
            yield inputs, truth, share

    def step(self, inputs: Tensor, labels: Tensor, share: Tensor) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        descend(self.optimizer, [F.cross_entropy(self.model(inputs), labels)])

    def epoch(self, epoch: int) -> Iterator[int]:
        """Take an epoch's steps, and yield the number of images after each."""
        for batch in self.batches(epoch):
            self.replayed(*batch)
            yield len(batch[0])

    def save(self, path: Path, epochs_done: int) -> None:
        state = {**self.model.state_dict(), "epochs_done": torch.tensor(epochs_done)}
        for number, parameter in enumerate(self.parameters):
            state[f"momentum.{number}"] = self.optimizer.state[parameter]["momentum_buffer"]
        write_file(path, save({name: value.cpu().contiguous() for name, value in state.items()}))
        cache.record_checksum(path)

    def resume(self, path: Path) -> int:
        with suppress(*cache.MISSING_OR_DAMAGED):
            state = load_file(cache.verified(path))
            for number, parameter in enumerate(self.parameters):
                buffer = state.pop(f"momentum.{number}").to(self.images.device, copy=True)
                self.optimizer.state[parameter]["momentum_buffer"] = buffer
            epochs_done = int(state.pop("epochs_done"))
            self.model.load_state_dict(state)
            return epochs_done
        return 0

    def run(self, checkpoint: Path) -> Iterator[int]:
        """Train from the checkpoint on, and yield the number of images done after each step."""
        first, saved = self.resume(checkpoint), monotonic()
        yield first * len(self.index)
        for epoch in range(first, len(self.recipe.scales)):
            yield from self.epoch(epoch)
            if monotonic() - saved >= CHECKPOINT_SECONDS or epoch + 1 == len(self.recipe.scales):
                self.save(checkpoint, epoch + 1)
                saved = monotonic()


def in_turns(runs: Mapping[Trainer, Iterator[int]]) -> Iterator[int]:
    """Take one step of each run after another. A GPU works on different runs side by side."""
    left = dict(runs)
    while left:
        for trainer, run in list(left.items()):
            with trainer.replayed.queue():
                images = next(run, None)
            if images is None:
                del left[trainer]
            else:
                yield images


def train(trainers: Mapping[Path, Trainer], what: str) -> None:
    """Train all together, and write the first one's weights to its path, in float16 as shipped.

    The others leave a finished checkpoint, which a later call for their path only converts.
    """
    (path, first), *_ = trainers.items()
    runs = {one: one.run(file.with_suffix(".resume")) for file, one in trainers.items()}
    total = sum(len(one.recipe.scales) * len(one.index) for one in runs)
    with isolated(first.seed), progress(what, total) as bar:
        for images in in_turns(runs):
            bar.update(images)
    state = first.model.cpu().state_dict().items()
    path.write_bytes(save({k: v.half() if v.is_floating_point() else v for k, v in state}))
    for file in path.with_suffix(".resume"), cache.checksum_file(path.with_suffix(".resume")):
        file.unlink(missing_ok=True)


def room_for(recipe: Recipe, images: Images) -> int:
    """Return how many of these networks to train at once. One alone leaves most of a GPU idle."""
    if not replays(images.device):  # Python's launches are then the limit, and they take turns
        return 1
    pixels = recipe.batch_size * images.take(torch.arange(1))[0, 0].numel()
    memory = torch.cuda.get_device_properties(images.device).total_memory
    return int(max(1, min(8, memory // 4 // (BYTES_PER_PIXEL_AND_CHANNEL * recipe.width * pixels))))


def estimate_seconds(recipe: Recipe, images: Images, index: Tensor) -> float:
    """Return how long training on `index` would take here, from real steps at each scale.

    The steps are not replayed, since those of the methods that this is compared with are not.
    """
    scales = tuple(sorted(set(recipe.scales)))
    steps = math.ceil(len(index) / recipe.batch_size)
    trainer = Trainer(replace(recipe, scales=scales), images, index[: len(index) // steps], 0)

    def step_seconds(epoch: int) -> float:
        return best_of(2, lambda: trainer.step(*next(trainer.batches(epoch))), images.device)

    with isolated(0):
        return steps * sum(recipe.scales.count(s) * step_seconds(e) for e, s in enumerate(scales))

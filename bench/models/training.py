"""Train a suite's network from scratch, by a recipe."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import Tensor

from unlearnbench.data.batches import Images
from unlearnbench.models.architectures import NETS
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.muon import Muon
from unlearnbench.models.optim import descend, sgd
from unlearnbench.models.recipe import Recipe
from unlearnbench.runtime.device import upload
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.files import write_file

WARM_UP = 0.05  # share of the steps over which the rate rises; it then falls linearly to 0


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

    def losses(self, epoch: int) -> Iterator[Tensor]:
        generator = torch.Generator().manual_seed(1000 * self.seed + epoch)
        order = self.index[torch.randperm(len(self.index), generator=generator)]
        scale = self.recipe.scales[epoch]
        for step, batch in enumerate(order.tensor_split(self.steps)):
            done = (epoch + (step + 0.5) / self.steps) / len(self.recipe.scales)
            for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
                group["lr"] = rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            inputs = self.images.take(batch, generator)
            if scale != 1:
                inputs = F.interpolate(inputs, scale_factor=scale, mode="bilinear")
            labels = upload(self.images.labels[batch], inputs.device)
            yield F.cross_entropy(self.model(inputs), labels)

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

    def train(self, path: Path, what: str) -> None:
        """Write the trained weights to `path`, in float16 as they are shipped."""
        checkpoint, epochs = path.with_suffix(".resume"), len(self.recipe.scales)
        first = self.resume(checkpoint)
        batch = len(self.index) / self.steps
        with (
            isolated(self.seed),
            progress(what, epochs * len(self.index), first * len(self.index)) as bar,
        ):
            for epoch in range(first, epochs):
                descend(
                    self.optimizer, self.losses(epoch), before_step=lambda: bar.update(int(batch))
                )
                if self.steps > 50:  # shorter epochs take less time than their checkpoints
                    self.save(checkpoint, epoch + 1)
        state = self.model.cpu().state_dict().items()
        path.write_bytes(save({k: v.half() if v.is_floating_point() else v for k, v in state}))
        for file in checkpoint, cache.checksum_file(checkpoint):
            file.unlink(missing_ok=True)


def estimate_seconds(recipe: Recipe, images: Images, index: Tensor) -> float:
    """Return how long training on `index` would take here, from real steps at each scale."""
    scales = tuple(sorted(set(recipe.scales)))
    steps = math.ceil(len(index) / recipe.batch_size)
    trainer = Trainer(replace(recipe, scales=scales), images, index[: len(index) // steps], 0)

    def step_seconds(epoch: int) -> float:
        return best_of(2, lambda: descend(trainer.optimizer, trainer.losses(epoch)), images.device)

    with isolated(0):
        return steps * sum(recipe.scales.count(s) * step_seconds(e) for e, s in enumerate(scales))

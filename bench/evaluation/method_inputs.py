"""The data that a method is given."""

import torch
from torch import Tensor

from unlearnbench.evaluation.feature_cache import Activations
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import ForgetRequest, Split, SplitSource


class InputReader:
    """Reads one list of images as a method's inputs, and notes which cached rows were read."""

    def __init__(self, task: Task, activations: Activations):
        self.task, self.activations = task, activations
        self.labels = task.images.labels[activations.index]
        self.drawn: dict[str, Tensor] = {}

    def cached(self, part: str, rows: Tensor) -> Tensor:
        if part not in self.drawn:
            self.drawn[part] = torch.zeros(len(self.labels), dtype=torch.bool)
        self.drawn[part].index_fill_(0, rows, True)
        return self.activations.read(rows, part=part)

    def inputs(self, rows: Tensor, augment: torch.Generator | None = None) -> Tensor:
        if self.task.train == "all":
            return self.task.images.take(self.activations.index[rows], augment)
        return self.cached("features" if self.task.train == "head" else "trunk", rows)

    def split(self, generator: torch.Generator, seed: int) -> Split:
        task = self.task
        source = SplitSource(
            self.inputs,
            lambda rows: self.cached("features", rows),
            self.labels.clone(),
            task.forget.forgotten(task.images, seed)[self.activations.index],
            task.device,
            generator,
        )
        return Split(source, torch.arange(len(self.labels)))


def forget_request(
    task: Task, fit: InputReader, validation: InputReader, seed: int
) -> ForgetRequest:
    generator = torch.Generator().manual_seed(seed)
    images, index = fit.split(generator, seed), fit.activations.index
    return ForgetRequest(
        forget_classes=task.forget_classes,
        retain_classes=(~task.forgotten).nonzero()[:, 0].tolist(),
        forget=images[task.forget.forgotten(task.images, seed)[index]],
        retain=images[task.forget.retained(task.images)[index]],
        validation=validation.split(generator, seed),
        device=task.device,
        generator=generator,
        input_range=(0.0, 1.0) if task.train == "all" else None,
        kind=task.forget.kind,
    )

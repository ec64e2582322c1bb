"""Lend a method its own model and data, and keep track of what it reached."""

import copy
from collections import UserDict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.evaluation.feature_cache import Activations, cut
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.timing import off_the_clock
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import ForgetRequest, Split, SplitSource


class Children(UserDict[str, Any]):
    """A classifier's submodules, with the encoder made only when something asks for it.

    Every way to the encoder leads through here: the attribute, `parameters()`, `to()`, a forward
    pass, a copy. So an encoder that was never made cannot have been changed.
    """

    def __init__(self, model: Classifier, make_encoder: Callable[[], nn.Module]):
        self.data, self.model, self.make_encoder = dict(model._modules), model, make_encoder
        self.reached = False

    def __setitem__(self, name: str, module: Any) -> None:
        self.data[name] = module
        if name == "encoder":
            self.reached = True
            vars(self.model)["_modules"] = self.data

    def __getitem__(self, name: str) -> Any:
        if name == "encoder" and not self.reached:
            with off_the_clock():
                self[name] = self.make_encoder()
        return self.data[name]

    def copy(self) -> Any:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class ModelCopy:
    """A fresh copy of a network, cut down to the part that the protocol lets a method train."""

    def __init__(self, task: Task, network: LazyModel):
        def make_encoder() -> nn.Module:
            if task.train == "head":
                return nn.Identity().eval()
            whole = network.model.encoder
            part = whole if task.train == "all" else cut(whole)[1]
            return copy.deepcopy(part).eval().requires_grad_(True)

        self.model = Classifier(nn.Identity(), network.head()).eval()
        self._children = Children(self.model, make_encoder)
        vars(self.model)["_modules"] = self._children
        self._attributes = set(vars(self.model))

    @property
    def reached_encoder(self) -> bool:
        return self._children.reached

    def only_head_changed(self, result: Classifier) -> bool:
        """Whether `result` is sure to be the original encoder, then its adapter and head."""
        return (
            result is self.model
            and type(result) is Classifier
            and not self.reached_encoder
            and set(vars(result)) == self._attributes
            and not (result._forward_hooks or result._forward_pre_hooks)
        )


class InputReader:
    """One list of images as the inputs of a lent model. It notes the cached rows that it gives."""

    def __init__(self, task: Task, activations: Activations):
        self.task, self.activations = task, activations
        self.labels = task.images.labels[activations.index]
        self.drawn: dict[str, Tensor] = {}

    def cached(self, part: str, rows: Tensor) -> Tensor:
        if part not in self.drawn:
            self.drawn[part] = torch.zeros(len(self.labels), dtype=torch.bool)
        self.drawn[part][rows] = True
        return self.activations.read(rows, part=part)

    def inputs(self, rows: Tensor, augment: torch.Generator | None = None) -> Tensor:
        if self.task.train == "all":
            return self.task.images.take(self.activations.index[rows], augment)
        return self.cached("features" if self.task.train == "head" else "trunk", rows)

    def split(self, generator: torch.Generator) -> Split:
        pool = SplitSource(
            self.inputs,
            lambda rows: self.cached("features", rows),
            self.labels.clone(),
            self.task.device,
            generator,
        )
        return Split(pool, torch.arange(len(self.labels)))


def forget_request(
    task: Task, fit: InputReader, validation: InputReader, seed: int
) -> ForgetRequest:
    generator = torch.Generator().manual_seed(seed)
    images, forgotten = fit.split(generator), task.forgotten[fit.labels]
    return ForgetRequest(
        forget_classes=list(task.forget),
        retain_classes=[label for label in range(len(task.classes)) if label not in task.forget],
        forget=images[forgotten],
        retain=images[~forgotten],
        validation=validation.split(generator),
        device=task.device,
        generator=generator,
        input_range=(0.0, 1.0) if task.train == "all" else None,
    )

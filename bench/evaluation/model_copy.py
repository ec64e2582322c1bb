"""A method's own copy of a model, and what the method changed in it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.audits.audit import Network
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.last_block import LastBlock
from unlearnbench.models.model_set import LazyModel
from unlearnbench.tasks.task import Task


def state_of(thing: object) -> dict[str, Any]:
    """Return an object's attributes. The mode is left out, since scoring is in eval mode."""
    return {name: value for name, value in vars(thing).items() if name != "training"}


def same(a: Any, b: Any, seen: set[tuple[int, int]]) -> bool:
    """Return whether `a` is still a faithful copy of `b`. What cannot be compared differs."""
    if a is b or (id(a), id(b)) in seen:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, Tensor):
        return (a.dtype, a.device) == (b.dtype, b.device) and torch.equal(a, b)
    if isinstance(a, dict):
        return list(a) == list(b) and all(same(a[key], b[key], seen) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(same(x, y, seen) for x, y in zip(a, b, strict=True))
    if isinstance(a, nn.Module):
        seen.add((id(a), id(b)))
        return same(state_of(a), state_of(b), seen)
    return (a == b) is True


def shapes(weights: dict[str, Any]) -> dict[str, object]:
    return {name: getattr(value, "shape", None) for name, value in weights.items()}


def same_code(a: nn.Module | None, b: nn.Module | None) -> bool:
    """Return whether `a` differs from `b` only in its tensors and in plain settings.

    A hook, a patched `forward` or any other new object could run a second network.
    """
    if a is b or a is None or b is None:
        return a is b
    own, theirs = state_of(a), state_of(b)
    members = "_modules", "_parameters", "_buffers"
    if type(a) is not type(b) or any(set(own[kind]) != set(theirs[kind]) for kind in members):
        return False
    for name, value in own.items():
        setting = isinstance(value, int | float | str | None)
        changed_tensor = isinstance(value, Tensor) and name in theirs
        if not (
            name in members or setting or changed_tensor or same(value, theirs.get(name), set())
        ):
            return False
    return all(same_code(child, b._modules[name]) for name, child in a._modules.items())


class ModelCopy:
    """A fresh copy of a network, cut down to the part that the protocol lets a method train."""

    def __init__(self, task: Task, network: LazyModel):
        self.train, self.network = task.train, network
        self.source: nn.Module = nn.Identity()
        if task.train != "head":
            self.source = network.model.encoder if task.train == "all" else network.halves[1]
        encoder = copy.deepcopy(self.source).requires_grad_(True)
        self.model = Classifier(encoder, network.head()).eval()

    def trained_encoder(self, result: Classifier) -> bool:
        """Return whether the encoder's parameters changed, which decides the unit of the cost."""
        now, before = (list(encoder.parameters()) for encoder in (result.encoder, self.source))
        return bool(before) and not same(now, before, set())

    def only_head_changed(self, result: Classifier) -> bool:
        """Return whether `result` is surely the original encoder, then its adapter and head."""
        return same(result, Classifier(self.source, result.head, result.adapter), set())

    def whole(self, result: Classifier) -> Network:
        """Return `result` with its frozen part, so that it takes images.

        Weights that fit the original's architecture are loaded into a clean copy of it, as anyone
        who has them could do. That leaves behind any hook or code that the method added, but such a
        model is not plain.
        """
        weights, expected = result.encoder.state_dict(), self.source.state_dict()
        parts = {name.partition(".")[0] for name in result.state_dict()}
        if parts <= {"encoder", "adapter", "head"} and shapes(weights) == shapes(expected):
            part, encoder = copy.deepcopy(self.source), copy.deepcopy(self.network.model.encoder)
            part.load_state_dict(weights)
            plain = same_code(result, Classifier(part, result.head, result.adapter))
            if isinstance(self.source, LastBlock):
                weights = self.source.in_encoder(weights)
            encoder.load_state_dict(weights, strict=False)
            return Network(Classifier(encoder, result.head, result.adapter).eval(), plain)
        encoder = result.encoder
        if self.train != "all":
            frozen = self.network.model.encoder if self.train == "head" else self.network.halves[0]
            encoder = nn.Sequential(frozen, encoder)
        return Network(Classifier(encoder, result.head, result.adapter).eval(), plain=False)


@contextmanager
def restoring(model: Classifier) -> Iterator[Classifier]:
    """Lend a model that may hold hooks and closures, which a copy would not carry along."""
    tensors = (*model.parameters(), *model.buffers())
    saved = [(value, value.detach().clone(), value.requires_grad) for value in tensors]
    # A layer keeps its children, weights and hooks in dictionaries, which a borrower may edit too.
    states = [vars(layer) for layer in model.modules()]
    tables = [*states, *(v for state in states for v in state.values() if isinstance(v, dict))]
    contents = [dict(table) for table in tables]
    try:
        yield model.eval()
    finally:
        for table, content in zip(tables, contents, strict=True):
            table.clear()
            table.update(content)
        for value, before, trainable in saved:
            value.detach().copy_(before)
            value.requires_grad_(trainable)
        model.eval().zero_grad()

"""Record what a net's layers return, and stand in for them at no cost."""

from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

current_batch: ContextVar[tuple[int, torch.device]] = ContextVar("length and device")


@dataclass
class Call:
    start: int
    end: int
    takes_tensor: bool
    output: Any = None


def watch(encoder: nn.Module, images: Tensor) -> dict[str, list[Call]]:
    """Return the calls of each submodule in one forward pass, in the order in which they began."""
    calls: dict[str, list[Call]] = {}
    clock = count()

    def began(name: str, layer: nn.Module, inputs: Any) -> None:
        takes_tensor = bool(inputs) and isinstance(inputs[0], Tensor)
        calls.setdefault(name, []).append(Call(next(clock), 0, takes_tensor))

    def ended(name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
        calls[name][-1].end, calls[name][-1].output = next(clock), output

    with ExitStack() as hooks:
        for name, layer in islice(encoder.named_modules(), 1, None):
            hooks.enter_context(layer.register_forward_pre_hook(partial(began, name)))
            hooks.enter_context(layer.register_forward_hook(partial(ended, name)))
        encoder(images)
    return calls


@dataclass(frozen=True)
class Zeros:
    """A tensor whose shape is `fixed + images * each`."""

    fixed: tuple[int, ...]
    each: tuple[int, ...]
    dtype: torch.dtype


def template(of_two: Any, of_three: Any) -> Any:
    """Describe an output, given it for two images and for three. A constant is kept as it is."""
    if not isinstance(of_two, Tensor) or of_two.shape == of_three.shape:
        return of_two
    each = tuple(b - a for a, b in zip(of_two.shape, of_three.shape, strict=True))
    return Zeros(
        tuple(a - 2 * n for a, n in zip(of_two.shape, each, strict=True)), each, of_two.dtype
    )


class Skipped(nn.Module):
    """Stands for a layer of the trunk. The net's code can still read that layer's attributes."""

    def __init__(self, layer: nn.Module, output: Any):
        super().__init__()
        vars(self).update(_layer=layer, _output=output)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_layer"), name)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def forward(self, *inputs: Any, **named: Any) -> Any:
        length, device = current_batch.get()

        def made(part: Any) -> Any:
            if not isinstance(part, Zeros):
                return part.to(device, copy=True) if isinstance(part, Tensor) else part
            shape = [a + length * n for a, n in zip(part.fixed, part.each, strict=True)]
            return torch.zeros(shape, dtype=part.dtype, device=device)

        return tree_map(made, self._output)

"""Cut any encoder into a frozen trunk and a last block that runs on the trunk's cached outputs.

A user's `forward` cannot be entered half way. So the last block runs the whole of it, on a copy in
which every earlier layer is replaced by one that returns zeros at once, and the cached tensor is
put in where the block starts. A cut is used only if that gives the encoder's own outputs.
"""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from unlearnbench.errors import NotApplicable
from unlearnbench.models.skipping import Call, Skipped, current_batch, template, watch

CONTAINERS = nn.Sequential | nn.ModuleList | nn.ModuleDict
MAX_TRIES = 40


class Reached(BaseException):
    """Ends the forward pass at the cut. A net's own `except Exception` does not catch it."""


class Trunk(nn.Module):
    def __init__(self, encoder: nn.Module, block: str):
        super().__init__()
        self.encoder, self.block = encoder, block

    def forward(self, images: Tensor) -> Tensor:
        def stop(block: nn.Module, inputs: tuple[Any, ...]) -> None:
            raise Reached(inputs[0])

        with self.encoder.get_submodule(self.block).register_forward_pre_hook(stop):
            try:
                self.encoder(images)
            except Reached as reached:
                found: Tensor = reached.args[0]
        return found


class LastBlock(nn.Module):
    """`layers` are the block and the layers after it, which `names` locate in the encoder."""

    def __init__(self, skeleton: nn.Module, names: list[str]):
        super().__init__()
        self.names, self.layers = names, nn.ModuleList(map(skeleton.get_submodule, names))
        # It is no submodule, so that `parameters()` and `modules()` give only what may be trained.
        self._skeleton = (skeleton.requires_grad_(False),)

    def train(self, mode: bool = True) -> Self:
        self._skeleton[0].train(mode)
        return super().train(mode)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._skeleton[0]._apply(fn)
        return self

    def forward(self, input: Tensor) -> Tensor:
        skeleton: Any = self._skeleton[0]
        for name, layer in zip(self.names, self.layers, strict=True):
            if skeleton.get_submodule(name) is not layer:  # a method has replaced it
                skeleton.set_submodule(name, layer)
        current_batch.set((len(input), input.device))
        with self.layers[0].register_forward_pre_hook(lambda _, given: (input, *given[1:])):
            features: Tensor = skeleton(input.new_zeros(len(input), 3, *skeleton.input_shape))
        return features

    def in_encoder(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Rename the weights of this module to their names in the whole encoder."""
        parts = ((name.split(".", 2), value) for name, value in weights.items())
        return {f"{self.names[int(place)]}.{rest}": value for (_, place, rest), value in parts}


def candidates(encoder: nn.Module, calls: dict[str, list[Call]]) -> list[str]:
    """List where the last block might start: at a repeated block, else at any layer, last first."""
    layers = dict(encoder.named_modules())
    kinds = Counter(map(type, layers.values()))
    once = [
        name for name in reversed(calls) if len(calls[name]) == 1 and calls[name][0].takes_tensor
    ]
    matrices = {name: sum(p.ndim > 1 for p in layers[name].parameters()) for name in once}
    blocks = [
        name
        for name in once
        if matrices[name] > 1 and kinds[type(layers[name])] > 1
        if not isinstance(layers[name], CONTAINERS)
        and isinstance(layers[name.rpartition(".")[0]], CONTAINERS)
    ]
    # One of a kind inside a block, such as squeeze-and-excitation, is a part of that block.
    outer = set(outermost(blocks))
    siblings = Counter((name.rpartition(".")[0], type(layers[name])) for name in blocks)
    blocks = [
        n for n in blocks if n in outer or siblings[n.rpartition(".")[0], type(layers[n])] > 1
    ]
    return list(dict.fromkeys([*blocks[: MAX_TRIES // 4], *filter(matrices.get, once)]))[:MAX_TRIES]


def outermost(names: list[str]) -> Iterator[str]:
    return (name for name in names if not any(name.startswith(f"{other}.") for other in names))


def last_block_at(
    encoder: nn.Module, block: str, two: dict[str, list[Call]], three: dict[str, list[Call]]
) -> LastBlock:
    start, layers = two[block][0].start, dict(encoder.named_modules())
    before = [name for name, calls in two.items() if len(calls) == 1 and calls[0].end < start]
    after = [name for name, calls in two.items() if calls[0].start >= start]
    if not any(list(layers[name].parameters()) for name in before):
        raise ValueError("nothing would be frozen")
    replaced = {
        id(layers[name]): Skipped(
            layers[name], tree_map(template, two[name][0].output, three[name][0].output)
        )
        for name in outermost(before)
    }
    # `deepcopy` takes what its memo holds in place of a copy.
    return LastBlock(copy.deepcopy(encoder, replaced), list(outermost(after))).eval()


@torch.no_grad()
def cut(encoder: nn.Module) -> tuple[nn.Module, nn.Module]:
    """Return the trunk and the last block, which in turn give the encoder's outputs."""
    if isinstance(encoder, nn.Sequential) and len(encoder) > 1:
        return encoder[:-1], encoder[-1:]
    if (shape := getattr(encoder, "input_shape", None)) and list(encoder.parameters()):
        images = torch.rand(5, 3, *shape, generator=torch.Generator().manual_seed(0))
        images = images.to(next(encoder.parameters()).device)
        two, three, expected = (
            watch(encoder, images[:2]),
            watch(encoder, images[:3]),
            encoder(images),
        )
        for name in candidates(encoder, two):
            with suppress(Exception):  # the net's code may fail in any way on a wrong cut
                trunk, last = Trunk(encoder, name), last_block_at(encoder, name, two, three)
                inner = trunk(images)
                if len(inner) == 5 and torch.allclose(last(inner), expected, 1e-4, 1e-5):
                    return trunk, last
    raise NotApplicable(
        "--train=last-block needs a layer, after the first, whose input is all that the later "
        "layers use, and this model has none; use --train=head or --train=all"
    )
